package coldstore

import (
	"github.com/errata-stream/errata/internal/codec"
)

// State is the cold state of one engine. It implements cold.Store.
type State struct {
	*entries
	*segments
	in *Files
}

// NewState returns an empty state.
func (f *Files) NewState() *State {
	return &State{in: f, entries: &entries{in: f}, segments: &segments{in: f, zones: map[uint64]*zone{}}}
}

// Flush turns what has been put and added into files.
func (s *State) Flush() {
	s.entries.flush()
	s.segments.flush()
}

// Bytes estimates the memory that Flush hands over to the queue.
func (s *State) Bytes() int64 { return s.memtableBytes }

// IndexBytes estimates the memory that finds entries and segments in the files.
func (s *State) IndexBytes() int64 { return s.entries.indexBytes() + s.segments.indexBytes() }

// Tidy does about so many bytes of the work that keeps reads quick and the files small. It reports
// whether it found any to do.
func (s *State) Tidy(bytes int) (worked bool, _ error) {
	worked, err := s.entries.tidy(bytes)
	if !worked && err == nil {
		worked, err = s.segments.tidy(bytes)
	}
	return worked, asDamage(err)
}

// Clear deletes all of the state.
func (s *State) Clear() {
	s.closeZone()
	files := s.files()
	if m := s.merge; m != nil {
		files = append(files, m.out.run.file)
	}
	for _, gone := range files {
		s.in.delete(gone)
	}
	*s = *s.in.NewState()
}

// IsEmpty reports whether Clear would have nothing to do.
func (s *State) IsEmpty() bool { return len(s.runs)+s.memtable.Len()+len(s.zones) == 0 }

// files returns the files that are whole.
func (s *State) files() (files []file) {
	for _, r := range s.runs {
		files = append(files, r.file)
	}
	for _, z := range s.zones {
		files = append(files, z.file)
	}
	return files
}

// Check reads every block.
func (s *State) Check() error {
	for _, f := range s.files() {
		for block := range f.blocks {
			if err := s.in.borrow(blockID{f.number, block}, func([]byte) error { return nil }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *State) appendManifest(dst []byte) []byte {
	dst = codec.AppendLen(dst, len(s.runs))
	for _, r := range s.runs {
		dst = r.appendManifest(dst)
	}
	return s.segments.appendManifest(dst)
}

func (s *State) loadManifest(in *codec.Decoder) error {
	for range in.Count() {
		r, err := loadRun(s.in, in)
		if err != nil {
			return err
		}
		s.runs = append(s.runs, r)
	}
	s.segments.loadManifest(in)
	return in.Err()
}
