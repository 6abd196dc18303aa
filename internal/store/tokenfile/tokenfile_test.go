package tokenfile_test

import (
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/store/tokenfile"
)

func open(t *testing.T) *tokenfile.File {
	f := tokenfile.Open(store.NewMemoryFolder().TokenFile(), slog.New(slog.DiscardHandler))
	t.Cleanup(func() {
		if err := f.Close(); err != nil {
			t.Error(err)
		}
	})
	return f
}

func swap(t *testing.T, f *tokenfile.File, name string, old []byte, expires time.Time) bool {
	isStored, err := f.Swap(t.Context(), name, old, []byte(name), expires)
	if err != nil {
		t.Error(err)
	}
	return isStored
}

func TestExpiredValuesAreRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t)
		for i := range 2500 {
			swap(t, f, fmt.Sprint("brief-", i), nil, time.Now().Add(time.Hour))
		}
		swap(t, f, "brief-7", []byte("brief-7"), time.Now().Add(3*time.Hour))
		swap(t, f, "lasting", nil, time.Time{})
		time.Sleep(time.Hour + time.Minute)
		if names, err := f.Names(t.Context(), ""); fmt.Sprint(names, err) != "[brief-7 lasting] <nil>" {
			t.Errorf("the names are %v, with the error %v", names, err)
		}
	})
}

func TestOnlyOneOfManyGetsAName(t *testing.T) {
	f := open(t)
	var winners atomic.Int32
	var racers sync.WaitGroup
	for i := range 200 {
		racers.Go(func() {
			if swap(t, f, fmt.Sprint(i%10), nil, time.Time{}) {
				winners.Add(1)
			}
		})
	}
	racers.Wait()
	if winners.Load() != 10 {
		t.Errorf("%d have got one of 10 names", winners.Load())
	}
}
