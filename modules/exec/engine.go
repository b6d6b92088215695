package exec

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"

	"a13n-envd/eip"
	"a13n-envd/internal/config"
	"a13n-envd/internal/expiry"
	"a13n-envd/internal/quota"
	"a13n-envd/internal/registry"
)

// outputInMemory is how much output, of all sessions together, may do without a spool file.
const outputInMemory = 4 << 20

// quotas are what commands draw on, in one session or in all.
type quotas struct {
	running, records, objects, bytes *quota.Pool
}

// engine is what the commands of all sessions share.
type engine struct {
	settings Settings
	log      hclog.Logger
	policy   *policy
	limits   *config.Limits
	quotas   quotas
	memory   *quota.Pool
	// previewBytes is small enough for the four previews of an error to fit a reply.
	previewBytes int64
	inheritable  []string
	spoolDir     string

	// mu guards every session's maps, and all that is evictable.
	mu      sync.Mutex
	idle    expiry.Queue[evictable]
	evicted []*stream
}

func (e *engine) configure(device *registry.Device) (err error) {
	switch err = e.settings.Settle(device.Config); {
	case err != nil:
	case e.settings.FullControl:
		e.policy, err = fullControlPolicy(device.Config, device.OS)
	case e.settings.CommandsEnabled():
		e.policy = profilesPolicy(&e.settings)
	default:
		err = registry.Off("commands are off; set full_control, trusted_executable_roots or shell_profiles")
	}
	return err
}

func (e *engine) start(_ context.Context, device *registry.Device) error {
	limits := &device.Config.Limits
	e.limits, e.log = limits, device.Log.Named("exec")
	e.quotas = quotas{
		running: quota.New("max_device_processes", limits.Processes.Device),
		records: quota.New("max_device_process_records", limits.ProcessRecords.Device),
		objects: quota.New("max_device_spool_objects", limits.SpoolObjects.Device),
		bytes:   quota.New("max_device_spool_bytes", limits.SpoolBytes.Device),
	}
	e.memory = quota.New("", outputInMemory)
	e.previewBytes = min(limits.OutputPreviewBytes, int64(device.Config.ReplyBudget/8))
	e.inheritable = inheritable(device)
	e.spoolDir = filepath.Join(device.Dir, "spool")
	e.idle.ExpireAfter(config.Duration(limits.OperationRecordTTLMS), &e.mu, e.expire)
	device.AddGauge("processes", e.quotas.running.Used)
	device.AddGauge("retained_output_bytes", e.quotas.bytes.Used)
	return nil
}

// session holds one session's commands and outputs.
type session struct {
	*registry.Session
	engine    *engine
	quotas    quotas
	inherited func() []string

	// Guarded by the engine's lock.
	commands map[eip.ID]*command
	streams  map[eip.ID]*stream
	idle     expiry.Queue[evictable]
}

func (e *engine) open(_ context.Context, scope *registry.Session, _ *eip.SessionOpenParams) (registry.State, error) {
	return &session{
		Session: scope,
		engine:  e,
		quotas: quotas{
			running: e.quotas.running.Session("max_processes", e.limits.Processes.Session),
			records: e.quotas.records.Session("max_process_records", e.limits.ProcessRecords.Session),
			objects: e.quotas.objects.Session("max_spool_objects", e.limits.SpoolObjects.Session),
			bytes:   e.quotas.bytes.Session("max_spool_bytes", e.limits.SpoolBytes.Session),
		},
		inherited: sync.OnceValue(func() []string { return scope.Executor.Environ(e.inheritable) }),
		commands:  map[eip.ID]*command{},
		streams:   map[eip.ID]*stream{},
	}, nil
}

// Describe implements [registry.Describer].
func (s *session) Describe(descriptor *eip.SessionDescriptor) {
	features := s.Executors.Features()
	descriptor.ShellProfiles = s.engine.policy.describeProfiles()
	descriptor.Features = eip.ExecutionFeatures{
		ProcessCountLimit: features.ProcessCount, MemoryBytesLimit: features.Memory, CPUTimeLimit: features.CPUTime,
		SignalInterrupt: features.Signals, SignalTerminate: features.Signals,
	}
}

// Close waits for the commands, which the end of the session's lifetime has killed, and deletes all output.
func (s *session) Close(ctx context.Context) error {
	s.engine.mu.Lock()
	commands := slices.Collect(maps.Values(s.commands))
	s.engine.mu.Unlock()
	var failures []error
	for _, c := range commands {
		failures = append(failures, c.killAndWait(ctx, byCancellation))
	}

	s.engine.mu.Lock()
	for _, c := range s.commands {
		if c.cleanedUp() {
			c.release()
		}
	}
	released := slices.DeleteFunc(slices.Collect(maps.Values(s.streams)), func(st *stream) bool { return st.owner != nil })
	s.engine.mu.Unlock()
	for _, st := range released {
		_, err := st.delete()
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}
