package engine

// timers is a binary heap of the live rows, by the watermark at which each is to
// be looked at again.
type timers []timer

type timer struct {
	due int64
	row *liveRow
}

// ringBy makes sure that a row's timer rings no later than due.
func (h *timers) ringBy(r *liveRow, due int64) {
	if r.timer == 0 {
		*h = append(*h, timer{})
		h.place(len(*h)-1, timer{due, r})
	} else if due < (*h)[r.timer-1].due {
		h.set(r, due)
	}
}

// set moves a timer that exists.
func (h timers) set(r *liveRow, due int64) { h.place(int(r.timer-1), timer{due, r}) }

func (h *timers) cancel(r *liveRow) {
	if r.timer == 0 {
		return
	}
	hole, end := int(r.timer-1), len(*h)-1
	last := (*h)[end]
	(*h)[end], r.timer = timer{}, 0
	if *h = (*h)[:end]; hole < end {
		h.place(hole, last)
	}
}

// place moves a hole up or down until t fits it.
func (h timers) place(hole int, t timer) {
	for hole > 0 && t.due < h[(hole-1)/2].due {
		h.put(hole, h[(hole-1)/2])
		hole = (hole - 1) / 2
	}
	for child := 2*hole + 1; child < len(h); child = 2*hole + 1 {
		if child+1 < len(h) && h[child+1].due < h[child].due {
			child++
		}
		if h[child].due >= t.due {
			break
		}
		h.put(hole, h[child])
		hole = child
	}
	h.put(hole, t)
}

func (h timers) put(at int, t timer) { h[at], t.row.timer = t, int32(at+1) }
