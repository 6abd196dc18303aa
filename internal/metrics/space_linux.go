package metrics

import "golang.org/x/sys/unix"

func space(folder string) (free, size uint64, err error) {
	var fs unix.Statfs_t
	err = unix.Statfs(folder, &fs)
	return fs.Bavail * uint64(fs.Frsize), fs.Blocks * uint64(fs.Frsize), err
}
