package http

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/job"
)

// listed is a job in the list, or why it is out of service.
type listed struct {
	Job    *gen.Job
	Detail string
}

func listLocal(jobs *job.Registry) map[string]listed {
	all := map[string]listed{}
	for _, j := range jobs.List() {
		if status, err := j.Status(); err != nil {
			all[j.Name()] = listed{Detail: err.Error()}
		} else {
			all[j.Name()] = listed{Job: new(describeJob(j, status))}
		}
	}
	return all
}

// DescribeJobs returns a node's jobs, for the other nodes to list.
func DescribeJobs(jobs *job.Registry) map[string][]byte {
	described := map[string][]byte{}
	for name, l := range listLocal(jobs) {
		described[name], _ = json.Marshal(l) // plain data
	}
	return described
}

func (s *server) listAll(ctx context.Context) (map[string]listed, error) {
	if s.Cluster == nil {
		return listLocal(s.Jobs), nil
	}
	described, err := s.Cluster.Describe(ctx)
	all := map[string]listed{}
	for name, text := range described {
		l := listed{Detail: "its node does not answer, or it is moving to another"}
		_ = json.Unmarshal(text, &l) // else it stays so
		all[name] = l
	}
	return all, err
}

func (s *server) ListJobs(w http.ResponseWriter, r *http.Request, p gen.ListJobsParams) {
	serve(s, w, r, p, func() error {
		limit, err := pageLimit(p.Limit)
		if err != nil {
			return err
		}
		all, err := s.listAll(r.Context())
		if err != nil {
			return err
		}
		list := gen.JobList{Jobs: []gen.Job{}}
		for _, name := range slices.Sorted(maps.Keys(all)) {
			if name < value(p.Cursor) {
				continue
			} else if len(list.Jobs)+len(list.Unavailable) == limit {
				list.Next = &name
				break
			}
			if l := all[name]; l.Job == nil {
				list.Unavailable = append(list.Unavailable, gen.UnavailableJob{Name: name, Detail: l.Detail})
			} else {
				list.Jobs = append(list.Jobs, *l.Job)
			}
		}
		return respond(w, http.StatusOK, list)
	})
}
