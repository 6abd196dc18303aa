package metrics

import "golang.org/x/sys/windows"

func space(folder string) (free, size uint64, err error) {
	name, err := windows.UTF16PtrFromString(folder + `\`) // a share's name must end so
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &free, &size, nil)
	}
	return free, size, err
}
