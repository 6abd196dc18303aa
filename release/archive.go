package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"time"
)

type file struct {
	// name is a path with slashes.
	name    string
	mode    fs.FileMode
	content []byte
}

// modified is every file's time, so that an archive does not depend on when it was made.
var modified = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// pack puts the files under one folder, in the format that is usual on a system.
func pack(folder, system string, files []file) (name string, archive []byte, err error) {
	write, suffix := writeTarball, ".tar.gz"
	if system == "windows" {
		write = writeZip
		suffix = ".zip"
	}
	var out bytes.Buffer
	err = write(&out, folder, files)
	return folder + suffix, out.Bytes(), err
}

func writeTarball(out io.Writer, folder string, files []file) error {
	compressed := gzip.NewWriter(out)
	archive := tar.NewWriter(compressed)
	for _, f := range files {
		header := &tar.Header{Name: folder + "/" + f.name, Mode: int64(f.mode), Size: int64(len(f.content)), ModTime: modified}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(f.content); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close())
}

func writeZip(out io.Writer, folder string, files []file) error {
	archive := zip.NewWriter(out)
	for _, f := range files {
		header := &zip.FileHeader{Name: folder + "/" + f.name, Method: zip.Deflate, Modified: modified}
		header.SetMode(f.mode)
		entry, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := entry.Write(f.content); err != nil {
			return err
		}
	}
	return archive.Close()
}
