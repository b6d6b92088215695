package treecopy

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"a13n-envd/eip"
)

// page is a part of the source's listing, and what the destination has for each entry.
type page struct {
	listing, states []byte
}

func (p page) each(visit func(*eip.Listed, eip.TreeState) error) error {
	var entry eip.Listed
	var err error
	for entry, err = range eip.ParseListing(p.listing) {
		if err != nil {
			return err
		}
		if len(p.states) == 0 || p.states[0] > eip.TreeOtherKind {
			return errors.New("the device's comparison does not fit the listing")
		}
		if err := visit(&entry, p.states[0]); err != nil {
			return err
		}
		p.states = p.states[1:]
	}
	return nil
}

// survey lists the source, and gives its pages to take in their order. Several are compared at once, while the next are listed.
func (j *job) survey(ctx context.Context, take func(page) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(j.parallel)
	// Each page waits for the outcome of the one before.
	previous := make(chan error)
	close(previous)
	err := j.from.list(ctx, j.Exclude, j.messageBytes/4, func(listing []byte) error {
		turn, done := previous, make(chan error, 1)
		previous = done
		group.Go(func() error {
			compared, err := j.comparePage(ctx, listing)
			if err = cmp.Or(<-turn, err); err == nil {
				err = take(compared)
			}
			done <- err
			return err
		})
		return ctx.Err()
	})
	if failure := group.Wait(); failure != nil {
		return failure
	}
	return err
}

// comparePage also adds the page to the totals.
func (j *job) comparePage(ctx context.Context, listing []byte) (page, error) {
	states, err := j.to.compare(ctx, listing)
	if err != nil {
		return page{}, err
	}
	compared := page{listing, states}
	if !j.needsWrites(compared) {
		return compared, nil
	}
	return compared, compared.each(func(entry *eip.Listed, state eip.TreeState) error {
		if entry.Kind != eip.KindDirectory && !j.isUpToDate(entry, state) {
			j.TotalFiles.Add(1)
			j.TotalBytes.Add(int64(entry.Size))
		}
		return nil
	})
}

func (j *job) needsWrites(p page) bool {
	return j.IgnoreTimes || bytes.Count(p.states, []byte{eip.TreeSame}) < len(p.states)
}

func (j *job) isUpToDate(entry *eip.Listed, state eip.TreeState) bool {
	return state == eip.TreeSame && entry.Problem == "" && entry.Kind != eip.KindOther && !j.IgnoreTimes
}

// pager cuts entries into pages. They are short, so that comparing begins while listing goes on.
type pager struct {
	maxBytes int
	emit     func(listing []byte) error
	listing  eip.Listing
}

func (p *pager) add(entry *eip.Listed) error {
	const pageEntries = 1024
	p.listing.Add(entry)
	if p.listing.Count < pageEntries && len(p.listing.Bytes) < p.maxBytes {
		return nil
	}
	return p.flush()
}

func (p *pager) flush() error {
	full := p.listing.Bytes
	if len(full) == 0 {
		return nil
	}
	p.listing = eip.Listing{Bytes: make([]byte, 0, len(full)+len(full)/8)}
	return p.emit(full)
}
