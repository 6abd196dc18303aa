package job

import (
	"context"
	"slices"

	"github.com/errata-stream/errata/internal/connect/upstream"
	"github.com/errata-stream/errata/internal/narrow"
)

// Outlines tells what tokens with a key need to know of the jobs on any node.
type Outlines struct{ jobs *directory }

// Of returns a job's outline, or refuses a job that cannot be narrowed to so many parts of a key.
func (o Outlines) Of(ctx context.Context, name string, keyParts int) (narrow.Outline, error) {
	if cluster := o.jobs.config.Cluster; cluster != nil && !o.jobs.has(name) {
		if err := cluster.Sync(name); err != nil {
			return narrow.Outline{}, err
		}
	}
	outline, err := o.ask(ctx, name, keyParts)
	if err != nil {
		return outline, err
	}
	outline.Ancestry, err = o.Above(ctx, outline.Upstreams)
	return outline, err
}

// Above returns the ancestry of a job that reads some others.
func (o Outlines) Above(ctx context.Context, upstreams []string) (ancestry narrow.Ancestry, _ error) {
	for next := slices.Clone(upstreams); len(next) > 0; next = next[1:] {
		outline, err := o.ask(ctx, next[0], 0)
		if err != nil {
			return ancestry, err
		}
		ancestry.Add(outline)
		for _, name := range outline.Upstreams {
			if !slices.Contains(next, name) {
				next = append(next, name)
			}
		}
	}
	return ancestry, nil
}

func (o Outlines) ask(ctx context.Context, name string, keyParts int) (narrow.Outline, error) {
	ctx, cancel := context.WithTimeout(ctx, upstream.Timeout)
	defer cancel()
	answer, err := o.jobs.upstream(name).Ask(ctx, upstream.Question{For: upstream.AskOutline, KeyParts: keyParts})
	if err != nil {
		return narrow.Outline{}, err
	}
	return answer.Outline, nil
}
