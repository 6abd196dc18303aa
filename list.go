package errata

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"iter"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/job"
)

// maxPageItems is the most items that one page has.
const maxPageItems = 10_000

// List is a selection from a job. Nothing is read until [List.All] or [List.Page] is called,
// and each call reads anew. Between items or pages the job is not locked, so the caller may
// write to it.
type List[T any] struct {
	db *DB
	// read returns the page after a cursor, with an internal error.
	read func(ctx context.Context, cursor string, limit int) (*Page[T], error)
	// readAll visits all items until visit returns false. If it is nil, pages are read in turn.
	readAll func(ctx context.Context, visit func(T) bool) error
}

// Page is a part of a [List].
type Page[T any] struct {
	Items []T
	// Next is the cursor of the next page, or "" if this is the last one.
	Next string
	// Version is the version that rows, members or events are of. It is 0 in other lists.
	Version uint64
}

// All ranges over the items. If there is an error, it comes last, with a zero item.
func (l List[T]) All(ctx context.Context) iter.Seq2[T, error] {
	readAll := l.readAll
	if readAll == nil {
		readAll = l.readPages
	}
	return sequence(ctx, l.db, readAll)
}

// sequence makes an iterator of a function that visits items until visit returns false.
func sequence[T any](ctx context.Context, db *DB, each func(ctx context.Context, visit func(T) bool) error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		err := db.do(ctx, func() error {
			return each(ctx, func(item T) bool { return yield(item, nil) })
		})
		if err != nil {
			var none T
			yield(none, err)
		}
	}
}

func (l List[T]) readPages(ctx context.Context, visit func(T) bool) error {
	cursor := ""
	for {
		page, err := untilUnchanged(func() (*Page[T], error) { return l.read(ctx, cursor, maxPageItems) })
		if err != nil {
			return err
		}
		for _, item := range page.Items {
			if !visit(item) {
				return nil
			}
		}
		if page.Next == "" {
			return nil
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		cursor = page.Next
	}
}

// Page returns at most limit items, and never more than 10,000. The cursor is "" for the first
// page, and else the Next of a page of the same list. A cursor stays valid when the DB is opened
// again, and the HTTP API takes it too.
func (l List[T]) Page(ctx context.Context, cursor string, limit int) (*Page[T], error) {
	return call(ctx, l.db, func() (*Page[T], error) {
		if limit < 1 {
			return nil, badArgument("limit", "must be at least 1")
		}
		return l.read(ctx, cursor, min(limit, maxPageItems))
	})
}

// listCursor is where a list goes on. Callers keep cursors, so the JSON of this type and of
// each At must stay readable.
type listCursor[At any] struct {
	List        string `json:"l"`
	Incarnation string `json:"i"`
	At          At     `json:"a"`
}

func encodeCursor[At any](j *job.Job, list string, at At) string {
	text, _ := json.Marshal(listCursor[At]{list, j.Incarnation(), at}) // It is plain data.
	return base64.RawURLEncoding.EncodeToString(text)
}

// decodeCursor returns where a list goes on, which is the zero value for an empty cursor.
func decodeCursor[At any](j *job.Job, list, cursor string) (At, error) {
	var decoded listCursor[At]
	if cursor == "" {
		return decoded.At, nil
	}
	text, err := base64.RawURLEncoding.DecodeString(cursor)
	if err == nil {
		err = json.Unmarshal(text, &decoded)
	}
	if err != nil || decoded.List != list {
		return decoded.At, badArgument("cursor", `must be the "next" of an earlier page of this listing`)
	}
	if decoded.Incarnation != j.Incarnation() {
		return decoded.At, fault.InField(fault.CursorExpired, "cursor", "is of another job, or of one since deleted: start again without it")
	}
	return decoded.At, nil
}
