package cluster

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/errata-stream/errata/internal/store"
)

// kind is a kind of message in a job's stream. The values are stored.
type kind byte

const (
	claim      kind = iota // a new owner; it voids the parts before it
	part                   // of a transaction's record
	lastPart               // with which the transaction counts
	probe                  // an owner making sure that it still is one
	checkpoint             // a place, then the name of the object that holds the file as of that place
)

const (
	messageFormat = 1
	hashBytes     = 16
	headerBytes   = 2 + 8 + hashBytes
	placeBytes    = 8 + 8 + hashBytes
)

// place is a message of a stream, and so all before it. The zero place is before the first.
type place struct {
	seq, epoch uint64
	hash       [hashBytes]byte
}

func (p place) encode() []byte {
	return append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, p.seq), p.epoch), p.hash[:]...)
}

// decodePlace gives the zero place for too few bytes.
func decodePlace(b []byte) place {
	if len(b) < placeBytes {
		return place{}
	}
	return place{binary.BigEndian.Uint64(b), binary.BigEndian.Uint64(b[8:]), [hashBytes]byte(b[16:])}
}

// message is its format, its kind, its writer's epoch, the hash of the message before it,
// and a payload.
type message []byte

func newMessage(after place, k kind, epoch uint64, payload []byte) message {
	m := binary.BigEndian.AppendUint64(append(make([]byte, 0, headerBytes+len(payload)), messageFormat, byte(k)), epoch)
	return append(append(m, after.hash[:]...), payload...)
}

func (m message) kind() kind      { return kind(m[1]) }
func (m message) epoch() uint64   { return binary.BigEndian.Uint64(m[2:]) }
func (m message) payload() []byte { return m[headerBytes:] }

// checkpoint returns the object that a checkpoint message names, and the place that it is of.
func (m message) checkpoint() (object string, at place, err error) {
	if len(m) < headerBytes+placeBytes {
		return "", place{}, errBroken
	}
	return string(m.payload()[placeBytes:]), decodePlace(m.payload()), nil
}

// errBroken marks a stream that has lost or changed what it once acknowledged.
var errBroken = errors.New("the job's stream in NATS is not whole, and the job stops rather than go on from a gap " +
	"(does every NATS server have sync_interval: always?)")

// place returns that of the message, which has that sequence number and must follow another.
func (m message) place(seq uint64, after place) (place, error) {
	switch {
	case len(m) > 0 && m[0] > messageFormat:
		return place{}, fmt.Errorf("the job's stream has format %d: %w", m[0], store.ErrNewerFormat)
	case seq != after.seq+1:
		return place{}, fmt.Errorf("%w: message %d is missing", errBroken, after.seq+1)
	case len(m) < headerBytes || [hashBytes]byte(m[10:]) != after.hash:
		return place{}, fmt.Errorf("%w: message %d does not follow the one before", errBroken, seq)
	}
	sum := sha256.Sum256(m)
	return place{seq, m.epoch(), [hashBytes]byte(sum[:])}, nil
}
