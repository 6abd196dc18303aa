package metrics

import "golang.org/x/sys/windows"

func space(folder string) (free, size uint64, err error) {
	name, err := windows.UTF16PtrFromString(folder + `\`) // The name of a share must end in a backslash.
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &free, &size, nil)
	}
	return free, size, err
}
