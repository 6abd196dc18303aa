package cluster

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/errata-stream/errata/internal/store"
)

// messageKind is a kind of message in a job's stream. The values are stored.
type messageKind byte

const (
	// kindClaim is a new owner's first message. It voids the parts of an unfinished transaction.
	kindClaim messageKind = iota
	// kindPart carries a piece of a transaction's record that is not the last.
	kindPart
	// kindLastPart carries the last piece of a record. With it the transaction counts.
	kindLastPart
	// kindProbe has no payload. An owner appends it to prove that it still is the owner.
	kindProbe
	// kindCheckpoint carries a position, and then the name of the object that has the job's file as
	// of that position.
	kindCheckpoint
	// kindReplace gives the job another file, and is a checkpoint too. It carries the position before it, and then
	// the names of some objects, each on a line. The first has a file, and the others have steps to take in that.
	kindReplace
)

// isCheckpoint reports whether a message of this kind names objects that have the job's whole file.
func (k messageKind) isCheckpoint() bool { return k == kindCheckpoint || k == kindReplace }

const (
	messageFormat = 1
	hashBytes     = 16
	// headerBytes covers the format, the kind, the epoch and the previous message's hash.
	headerBytes = 2 + 8 + hashBytes
	// positionBytes covers the sequence number, the epoch and the hash.
	positionBytes = 8 + 8 + hashBytes
)

// position identifies one message of a stream. Each message has the hash of the one before, so a
// position also identifies all earlier messages. The zero position is before the first message.
type position struct {
	seq, epoch uint64
	hash       [hashBytes]byte
}

// encode returns the position as it is stored in checkpoint messages and in a job's file.
func (p position) encode() []byte {
	b := binary.BigEndian.AppendUint64(nil, p.seq)
	b = binary.BigEndian.AppendUint64(b, p.epoch)
	return append(b, p.hash[:]...)
}

// decodePosition reverses encode. It returns the zero position if b is too short.
func decodePosition(b []byte) position {
	if len(b) < positionBytes {
		return position{}
	}
	return position{seq: binary.BigEndian.Uint64(b), epoch: binary.BigEndian.Uint64(b[8:]), hash: [hashBytes]byte(b[16:])}
}

// message is the bytes of one message in a job's stream: the format, the kind, the writer's epoch,
// the hash of the message before it, and a payload.
type message []byte

// newMessage builds the message that is to follow a position.
func newMessage(after position, k messageKind, epoch uint64, payload []byte) message {
	m := make(message, 0, headerBytes+len(payload))
	m = append(m, messageFormat, byte(k))
	m = binary.BigEndian.AppendUint64(m, epoch)
	m = append(m, after.hash[:]...)
	return append(m, payload...)
}

func (m message) kind() messageKind { return messageKind(m[1]) }
func (m message) epoch() uint64     { return binary.BigEndian.Uint64(m[2:]) }
func (m message) payload() []byte   { return m[headerBytes:] }

// checkpoint returns the objects that a checkpoint message names, and the position up to which they
// have the job's transactions. The message was found at seq.
func (m message) checkpoint(seq uint64) (objects []string, at position, err error) {
	if len(m) < headerBytes+positionBytes {
		return nil, position{}, errStreamBroken
	}
	at = decodePosition(m.payload())
	if m.kind() == kindReplace {
		at, err = m.position(seq, at)
	}
	return strings.Split(string(m.payload()[positionBytes:]), "\n"), at, err
}

// errStreamBroken marks a stream that has lost or changed what it once acknowledged.
var errStreamBroken = errors.New("the job's stream in NATS is not whole, and the job stops rather than go on from a gap " +
	"(does every NATS server have sync_interval: always?)")

// position returns the position of the message, which was found at seq. It returns an error unless
// the message directly follows the position after.
func (m message) position(seq uint64, after position) (position, error) {
	switch {
	case len(m) > 0 && m[0] > messageFormat:
		return position{}, fmt.Errorf("the job's stream has format %d: %w", m[0], store.ErrNewerFormat)
	case seq != after.seq+1:
		return position{}, fmt.Errorf("%w: message %d is missing", errStreamBroken, after.seq+1)
	case len(m) < headerBytes || [hashBytes]byte(m[10:]) != after.hash:
		return position{}, fmt.Errorf("%w: message %d does not follow the one before", errStreamBroken, seq)
	}
	sum := sha256.Sum256(m)
	return position{seq: seq, epoch: m.epoch(), hash: [hashBytes]byte(sum[:])}, nil
}
