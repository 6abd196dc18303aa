package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/intake/envelope"
)

// toast finds the long values that an update has left alone, and that the log therefore does not have.
type toast struct {
	*reading
	// pending has the last text of each ID among the first lines of the batch, and indexed counts those.
	// They follow the commit that has the state since.
	pending map[string][]byte
	indexed int
	since   *engine.SourceState
}

// fill sets the values that a row lacks after an update. It takes them from the row's last event or, if the job
// has none, from the table as it is now. Should that be ahead of the log, later changes put the event right.
func (t *toast) fill(ctx context.Context, l *layout, before, after []value, lacking []int) error {
	last, err := t.lastText(ctx, t.batch.IDOf(l.retraction(before)))
	if err != nil {
		return err
	}
	fields, _ := envelope.ObjectOf(last)
	lacking = slices.DeleteFunc(lacking, func(i int) bool {
		after[i] = value{text: fields.Get(l.names[i]), isJSON: true}
		return after[i].text != nil
	})
	if len(lacking) == 0 {
		return nil
	}
	return t.session.use(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return t.fillFromTable(ctx, conn, l, after, lacking)
	})
}

// lastText returns the last text that the job has been given for an ID, or nil.
func (t *toast) lastText(ctx context.Context, id []byte) ([]byte, error) {
	if t.since != t.batch.Committed() {
		*t = toast{reading: t.reading, pending: map[string][]byte{}, since: t.batch.Committed()}
	}
	lines := t.batch.Lines()
	for i := t.indexed; i < len(lines); i++ {
		t.pending[string(lines[i].ID)] = lines[i].Raw
	}
	t.indexed = len(lines)
	if text, isPending := t.pending[string(id)]; isPending {
		return text, nil
	}
	return t.events.text(ctx, t.in, id)
}

// fillFromTable leaves the values null if the row or the column has gone since.
func (t *toast) fillFromTable(ctx context.Context, conn *pgx.Conn, l *layout, values []value, lacking []int) error {
	var conditions []string
	var key [][]byte
	for place, i := range l.key {
		conditions = append(conditions, fmt.Sprintf("%s = $%d", quote(l.names[i]), place+1))
		key = append(key, values[i].text)
	}
	query := "SELECT * FROM " + t.table.only() + " WHERE " + strings.Join(conditions, " AND ")
	found := conn.PgConn().ExecParams(ctx, query, key, nil, nil, nil).Read()
	if found.Err != nil || len(found.Rows) == 0 {
		return explain("reading a long value from "+t.table.name, found.Err)
	}
	for column, field := range found.FieldDescriptions {
		if i := slices.Index(l.names, field.Name); slices.Contains(lacking, i) {
			values[i] = value{text: found.Rows[0][column]}
		}
	}
	return nil
}
