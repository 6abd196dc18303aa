package http

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/internal/http/gen"
)

// listed is one entry of the list of jobs. Nodes send each other its JSON.
type listed struct {
	// Job is nil if the job is out of service, and then Detail says why.
	Job    *gen.Job
	Detail string
}

// listLocal returns the jobs that run here, by name. The node's URL is "" on a single server.
func listLocal(db *errata.DB, node string) (map[string]listed, error) {
	statuses, err := db.Jobs(context.Background()) // It never waits.
	all := map[string]listed{}
	for _, status := range statuses {
		if status.Unavailable != "" {
			all[status.Name] = listed{Detail: status.Unavailable}
			continue
		}
		all[status.Name] = listed{Job: new(describeJob(&status, node))}
	}
	return all, err
}

// DescribeJobs returns the jobs of the node with that URL, for the other nodes to list.
func DescribeJobs(db *errata.DB, node string) map[string][]byte {
	local, _ := listLocal(db, node) // It fails only once the DB is closed, and then no job runs here.
	described := map[string][]byte{}
	for name, entry := range local {
		described[name], _ = json.Marshal(entry) // It is plain data.
	}
	return described
}

// listAll returns the jobs of the server, or of the whole cluster, by name.
func (s *server) listAll(ctx context.Context) (map[string]listed, error) {
	if s.Cluster == nil {
		return listLocal(s.DB, "")
	}
	described, err := s.Cluster.Describe(ctx)
	all := map[string]listed{}
	for name, text := range described {
		entry := listed{Detail: "its node does not answer, or it is moving to another"}
		_ = json.Unmarshal(text, &entry) // A job that no node described keeps that detail.
		all[name] = entry
	}
	return all, err
}

// listOwn returns the jobs that the caller has any right on, by name.
func (s *server) listOwn(r *http.Request) (map[string]listed, error) {
	caller := callerOf(r)
	if caller.Key == nil {
		all, err := s.listAll(r.Context())
		maps.DeleteFunc(all, func(name string, _ listed) bool { return !caller.Jobs.Has(name) })
		return all, err
	}
	own := map[string]listed{}
	for _, name := range caller.Jobs {
		job, _, err := s.describeOutline(r, name)
		if err == nil || retryable(faultOf(err)) { // Any other job is gone, or no longer the token's.
			own[name] = listed{Job: job, Detail: "it does not answer: try again shortly"}
		}
	}
	return own, nil
}

func (s *server) ListJobs(w http.ResponseWriter, r *http.Request, p gen.ListJobsParams) {
	serve(s, w, r, p, func() error {
		limit, err := pageLimit(p.Limit)
		if err != nil {
			return err
		}
		all, err := s.listOwn(r)
		if err != nil {
			return err
		}
		names := slices.Sorted(maps.Keys(all))
		first, _ := slices.BinarySearch(names, value(p.Cursor))
		names = names[first:]
		list := gen.JobList{Jobs: []gen.Job{}}
		if len(names) > limit {
			list.Next = &names[limit]
			names = names[:limit]
		}
		for _, name := range names {
			entry := all[name]
			if entry.Job == nil {
				list.Unavailable = append(list.Unavailable, gen.UnavailableJob{Name: name, Detail: entry.Detail})
				continue
			}
			list.Jobs = append(list.Jobs, *entry.Job)
		}
		return respond(w, http.StatusOK, list)
	})
}
