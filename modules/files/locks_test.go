package files

import (
	"context"
	"testing"
	"testing/synctest"

	"gotest.tools/v3/assert"
)

func TestWaitingForALockEndsWithItsContextAndBlocksNoOtherFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var locks fileLocks
		stuck, other := lockKey{Name: "stuck"}, lockKey{Name: "other"}
		_, err := locks.lock(t.Context(), []lockKey{stuck})
		assert.NilError(t, err)

		ctx, cancel := context.WithCancel(t.Context())
		waited := make(chan error)
		go func() {
			_, err := locks.lock(ctx, []lockKey{other, stuck})
			waited <- err
		}()
		synctest.Wait()
		_, err = locks.lock(t.Context(), []lockKey{other})
		assert.NilError(t, err)
		cancel()
		assert.ErrorIs(t, <-waited, context.Canceled)
	})
}

func TestAFileThatIsReplacedBetweenTheLookAndTheLockIsLockedByItsNewKey(t *testing.T) {
	var locks fileLocks
	before, after := lockKey{Name: "before"}, lockKey{Name: "after"}
	current := before
	unlockOther, err := locks.lock(t.Context(), []lockKey{before})
	assert.NilError(t, err)

	_, err = locks.lockCurrent(t.Context(), t.Context(), func() ([]lockKey, error) {
		seen := current
		current = after
		unlockOther()
		return []lockKey{seen}, nil
	})

	assert.NilError(t, err)
	assert.Check(t, locks.held[after] != nil)
	assert.Check(t, locks.held[before] == nil)
}
