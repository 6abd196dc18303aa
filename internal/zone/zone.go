// Package zone gives the rules of IANA time zones. Results must not depend on the host,
// so the rules are those in the binary unless an operator names others.
package zone

import (
	"archive/zip"
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/errata-stream/errata/internal/fault"
)

// UTC names the one zone that needs no rules.
const UTC = "UTC"

// Version names a release of the IANA database, such as 2026f.
type Version string

// Before reports whether a version was released earlier than another.
func (v Version) Before(other Version) bool {
	return cmp.Or(cmp.Compare(v.year(), other.year()), cmp.Compare(len(v), len(other)), cmp.Compare(v, other)) < 0
}

func (v Version) year() Version { return v[:min(len(v), len("2006"))] }

// Zone is the rules of one zone in one version of the database.
type Zone struct {
	Name string
	// Version is empty for UTC.
	Version Version
	// Data is the rules in the TZif format. It is empty for UTC.
	Data     []byte
	Location *time.Location
}

// New reads a zone's rules.
func New(name string, version Version, data []byte) (Zone, error) {
	if name == UTC {
		return Zone{Name: UTC, Location: time.UTC}, nil
	}
	location, err := time.LoadLocationFromTZData(name, data)
	return Zone{Name: name, Version: version, Data: data, Location: location}, err
}

// Supersedes reports whether a zone's rules are later than, and not the same as, others.
func (z Zone) Supersedes(other Zone) bool {
	return other.Version.Before(z.Version) && !bytes.Equal(z.Data, other.Data)
}

// Database is one version of the rules of all zones.
type Database struct {
	Version Version
	// files has a TZif file under each zone's name.
	files fs.FS
	// archive is what files reads, and found has the zones that have been read, by name.
	archive string
	found   sync.Map
}

// The IANA time zone database is in the public domain. Each archive has its version as
// its comment, and ./pack makes one.
var (
	//go:embed current.zip
	current string
	//go:embed 2025c.zip
	format1 string
)

// Embedded returns the newest rules that the binary has.
var Embedded = sync.OnceValue(func() *Database { return unzip(current) })

// OfFormat1 returns the rules of the jobs that were stored in format 1, which records none.
var OfFormat1 = sync.OnceValue(func() *Database { return unzip(format1) })

func unzip(archive string) *Database {
	d, err := Unpack(archive)
	if err != nil {
		panic("zone: an embedded archive is damaged: " + err.Error())
	}
	return d
}

// Unpack reads what Pack or Archive returned.
func Unpack(archive string) (*Database, error) {
	files, err := zip.NewReader(strings.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, err
	}
	return &Database{Version: Version(files.Comment), files: files, archive: archive}, nil
}

// Archive returns the database as one text.
func (d *Database) Archive() string { return d.archive }

// SourceFile is the text that a folder of zones was compiled from. Its first line has the version.
const SourceFile = "tzdata.zi"

var versionLine = regexp.MustCompile(`^# version (\d{4}[a-z]+)`)

// Open reads a folder that the tzdata package of an operating system installs. It takes
// a copy, so that an update of the package cannot change the rules under their version.
func Open(folder string) (*Database, error) {
	archive, err := Pack(os.DirFS(folder))
	if err != nil {
		return nil, fmt.Errorf("%s is not a folder of time zones such as /usr/share/zoneinfo: %w", folder, err)
	}
	return unzip(string(archive)), nil
}

// Pack returns an archive of the zones that a folder's SourceFile names.
func Pack(folder fs.FS) ([]byte, error) {
	source, err := fs.ReadFile(folder, SourceFile)
	if err != nil {
		return nil, err
	}
	version := versionLine.FindSubmatch(source)
	if version == nil {
		return nil, fmt.Errorf("%s does not start with a line such as %q", SourceFile, "# version 2026f")
	}
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	if err := w.SetComment(string(version[1])); err != nil {
		return nil, err
	}
	for _, name := range namesIn(string(source)) {
		if err := add(w, folder, name); err != nil {
			return nil, err
		}
	}
	err = w.Close()
	return archive.Bytes(), err
}

// namesIn returns the zones and the links that the text of a SourceFile defines.
func namesIn(source string) (names []string) {
	for line := range strings.Lines(source) {
		switch words := strings.Fields(line); {
		case len(words) >= 2 && words[0] == "Z":
			names = append(names, words[1])
		case len(words) >= 3 && words[0] == "L":
			names = append(names, words[2])
		}
	}
	return names
}

// add copies a zone's file into the archive. It leaves out a zone that has no file, since some
// systems install old names separately.
func add(w *zip.Writer, folder fs.FS, name string) error {
	data, err := fs.ReadFile(folder, name)
	if os.IsNotExist(err) {
		return nil
	}
	if err != nil {
		return err
	}
	if _, err := time.LoadLocationFromTZData(name, data); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	file, err := w.Create(name)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return err
}

// Find returns the zone of a name. One that the database lacks is taken from Embedded.
func (d *Database) Find(name string) (Zone, error) {
	if known, isKnown := d.found.Load(name); isKnown {
		return known.(Zone), nil
	}
	z, err := d.read(name)
	if err == nil {
		d.found.Store(strings.Clone(name), z)
	}
	return z, err
}

func (d *Database) read(name string) (Zone, error) {
	data, err := fs.ReadFile(d.files, name)
	switch {
	case err == nil || name == UTC:
		return New(name, d.Version, data)
	case d != Embedded():
		return Embedded().Find(name)
	}
	return Zone{}, fmt.Errorf("%s is not an IANA time zone such as \"Europe/Berlin\"", fault.Quote(name))
}

// VersionOf returns the latest version that is known to have a zone's rules.
func (d *Database) VersionOf(z Zone) Version {
	if !z.Version.Before(d.Version) {
		return z.Version
	}
	if own, err := d.Find(z.Name); err != nil || !bytes.Equal(own.Data, z.Data) {
		return z.Version
	}
	return d.Version
}

// Newest returns the rules in a folder, unless it is "" or the embedded ones are no older.
func Newest(folder string) (*Database, error) {
	if folder == "" {
		return Embedded(), nil
	}
	supplied, err := Open(folder)
	if err != nil || Embedded().Version.Before(supplied.Version) {
		return supplied, err
	}
	return Embedded(), nil
}
