package cluster

// Ready returns why a load balancer should send this node no requests, or nil. It depends
// on no job: any node routes to all of them, so a job that fails is no worse here than elsewhere.
func (n *Node) Ready() error {
	switch {
	case n.isLeaving():
		return unavailable("this node is stopping")
	case n.membership.isCutOff():
		return unavailable("this node cannot write to NATS")
	}
	return nil
}

// Running returns the name of every job of the cluster, and whether it runs on this node.
// A node that is cut off from NATS runs none. It waits neither for NATS nor for a job.
func (n *Node) Running() map[string]bool {
	connected := !n.membership.isCutOff()
	running := map[string]bool{}
	for _, e := range n.catalog.all() {
		j := n.local.find(e.Stream)
		running[e.Name] = connected && j != nil && j.isServing(e)
	}
	return running
}

// failingJobs returns the jobs that this node's last attempt failed to start or to follow.
func (n *Node) failingJobs() map[string]bool {
	failing := map[string]bool{}
	for _, e := range n.catalog.all() {
		if j := n.local.find(e.Stream); j != nil && j.failure.Load() != nil {
			failing[e.Name] = true
		}
	}
	return failing
}
