package e2e

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// contents is the bytes of a file, or the entries of a folder. Only a folder has the map.
type contents struct {
	bytes   []byte
	entries map[string]*inode
}

// inode is a file or a folder, as programs see it and as a power cut would leave it.
type inode struct{ cached, synced contents }

func cached(n *inode) contents { return n.cached }
func synced(n *inode) contents { return n.synced }

func newFolder() *inode {
	return &inode{contents{entries: map[string]*inode{}}, contents{entries: map[string]*inode{}}}
}

// disk replays a trace on a folder that starts empty. It promises no more than POSIX does:
// a file's bytes last once the file is synced, and its name once its folder is.
type disk struct {
	t    *testing.T
	path string
	root *inode
	// syncing holds what each sync in progress will make durable: what was there at its start.
	syncing map[*systemCall]contents
}

func newDisk(t *testing.T, path string) *disk {
	return &disk{t: t, path: path, root: newFolder(), syncing: map[*systemCall]contents{}}
}

// find returns nil for a path that is not on this disk.
func (d *disk) find(path string) *inode {
	if path == d.path {
		return d.root
	}
	if !strings.HasPrefix(path, d.path+"/") {
		return nil
	}
	return d.entriesBeside(path)[filepath.Base(path)]
}

// entriesBeside returns the entries of a path's folder. For a path that is not on this disk
// it returns a map that nothing else sees.
func (d *disk) entriesBeside(path string) map[string]*inode {
	if folder := d.find(filepath.Dir(path)); folder != nil {
		return folder.cached.entries
	}
	return map[string]*inode{}
}

func (d *disk) replay(e traceEvent) {
	switch e.name {
	case "fsync", "fdatasync":
		d.sync(e)
	case "pwrite64", "write", "ftruncate":
		if e.isEnd {
			d.changeFile(e.systemCall)
		}
	default:
		if e.isEnd {
			d.changeFolder(e.systemCall)
		}
	}
}

func (d *disk) sync(e traceEvent) {
	n := d.find(e.text(d.t, 0))
	switch {
	case n == nil:
	case e.isEnd:
		n.synced = d.syncing[e.systemCall]
	default:
		d.syncing[e.systemCall] = contents{slices.Clone(n.cached.bytes), maps.Clone(n.cached.entries)}
	}
}

func (d *disk) changeFolder(call *systemCall) {
	path := call.text(d.t, 1)
	entries, name := d.entriesBeside(path), filepath.Base(path)
	switch call.name {
	case "openat":
		if entries[name] == nil && strings.Contains(call.args[2], "O_CREAT") {
			entries[name] = new(inode)
		}
	case "mkdirat":
		entries[name] = newFolder()
	case "renameat", "renameat2":
		target := call.text(d.t, 3)
		d.entriesBeside(target)[filepath.Base(target)] = entries[name]
		delete(entries, name)
	case "unlinkat":
		delete(entries, name)
	}
}

func (d *disk) changeFile(call *systemCall) {
	n := d.find(call.text(d.t, 0))
	if n == nil {
		return
	}
	resize := func(size int) {
		growth := max(0, size-len(n.cached.bytes))
		n.cached.bytes = append(n.cached.bytes, make([]byte, growth)...)[:size]
	}
	switch call.name {
	case "ftruncate":
		resize(atoi(d.t, call.args[1]))
	case "pwrite64":
		offset := atoi(d.t, call.args[3])
		resize(max(len(n.cached.bytes), offset+call.result))
		copy(n.cached.bytes[offset:], call.text(d.t, 1)[:call.result])
	case "write": // The server writes in this way only to files that it fills from start to end.
		n.cached.bytes = append(n.cached.bytes, call.text(d.t, 1)[:call.result]...)
	}
}

// image returns the disk's files and folders in one view: cached or synced.
func (d *disk) image(view func(*inode) contents) fstest.MapFS {
	image := fstest.MapFS{}
	var add func(path string, folder *inode)
	add = func(path string, folder *inode) {
		for name, n := range view(folder).entries {
			entry := &fstest.MapFile{Data: view(n).bytes}
			if view(n).entries != nil {
				entry.Mode = fs.ModeDir
			}
			image[filepath.Join(path, name)] = entry
			add(filepath.Join(path, name), n)
		}
	}
	add("", d.root)
	return image
}

// checkComplete fails if the trace lacked a change, which shows as a difference from the real folder.
func (d *disk) checkComplete() {
	replayed, actual := filesOf(d.t, d.image(cached)), filesOf(d.t, os.DirFS(d.path))
	equal(d.t, "the replay ends with the real folder's files", maps.Equal(replayed, actual), true)
}

func filesOf(t *testing.T, folder fs.FS) map[string]string {
	files := map[string]string{}
	check(t, fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(folder, path)
		files[path] = string(content)
		return err
	}))
	return files
}
