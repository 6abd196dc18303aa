package cluster

// Ready returns why a load balancer should send this node no requests, or nil. It depends
// on no job: any node routes to all of them, so a job that fails is no worse here than elsewhere.
func (n *Node) Ready() error {
	switch {
	case n.isLeaving():
		return unavailable("this node is stopping")
	case n.members.cutOff():
		return unavailable("this node cannot write to NATS")
	}
	return nil
}

// Running returns the name of every job of the cluster, and whether it runs on this node.
// A node that is cut off from NATS runs none. It waits neither for NATS nor for a job.
func (n *Node) Running() map[string]bool {
	connected := !n.members.cutOff()
	jobs := n.jobs.all()
	n.mu.Lock()
	defer n.mu.Unlock()
	running := map[string]bool{}
	for _, e := range jobs {
		s := n.seats[e.Stream]
		running[e.Name] = connected && s != nil && s.serving.Load() == e.revision
	}
	return running
}
