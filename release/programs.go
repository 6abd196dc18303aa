package main

import (
	"os"
	"os/exec"
	"path/filepath"
)

const versionVariable = "github.com/errata-stream/errata/internal/version.Version"

var programs = []struct{ name, source string }{
	{"errata-server", "./cmd/server"},
	{"errata", "./cmd/errata"},
}

// buildPrograms makes static binaries that hold nothing of this machine or its Go settings.
func buildPrograms(version, system, arch string) ([]file, error) {
	folder, err := os.MkdirTemp("", "errata-release-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	var files []file
	for _, program := range programs {
		name := program.name
		if system == "windows" {
			name += ".exe"
		}
		path := filepath.Join(folder, name)
		cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false",
			"-ldflags=-s -w -X "+versionVariable+"="+version, "-o", path, program.source)
		cmd.Env = append(os.Environ(), "GOOS="+system, "GOARCH="+arch,
			"CGO_ENABLED=0", "GOAMD64=v1", "GOARM64=v8.0", "GOFLAGS=-mod=readonly", "GOWORK=off")
		cmd.Stderr = os.Stderr
		if err := cmd.Run(); err != nil {
			return nil, err
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		files = append(files, file{name, 0o755, content})
	}
	return files, nil
}
