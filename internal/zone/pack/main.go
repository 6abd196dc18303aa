// Command pack writes the archive of time zones that package zone embeds:
//
//	go run ./internal/zone/pack /usr/share/zoneinfo internal/zone/current.zip
package main

import (
	"log"
	"os"

	"github.com/errata-stream/errata/internal/zone"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: pack FOLDER ARCHIVE")
	}
	archive, err := zone.Pack(os.DirFS(os.Args[1]))
	if err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(os.Args[2], archive, 0o600); err != nil {
		log.Fatal(err)
	}
}
