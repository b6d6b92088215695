//go:build linux

package egress

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"a13n-envd/modules/egress/authority"
	"a13n-envd/platform/linux/capture"
	"a13n-envd/test/rig"
)

// attemptWord makes the test binary run attemptEscapes.
const attemptWord = "attempt-escapes"

// attemptEscapes prints each thing that works although it must not. Its test listens outside the session,
// on a port of the loopback interface and on an abstract socket named after that.
func attemptEscapes(loopback string) {
	socket := func(family, kind, protocol int) error {
		_, err := unix.Socket(family, kind, protocol)
		return err
	}
	dial := func(network, address string) error {
		_, err := net.Dial(network, address)
		return err
	}
	var ringParameters [120]byte
	_, _, ringErr := unix.Syscall(unix.SYS_IO_URING_SETUP, 1, uintptr(unsafe.Pointer(&ringParameters)), 0)
	for route, err := range map[string]error{
		"routes and interfaces": capture.RouteToLoopback(netip.MustParseAddr("10.9.9.9")),
		"firewall":              askFirewall(),
		"raw socket":            socket(unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_RAW),
		"packet socket":         socket(unix.AF_PACKET, unix.SOCK_DGRAM, 0),
		"VSOCK":                 socket(unix.AF_VSOCK, unix.SOCK_STREAM, 0),
		"io_uring":              ringErr,
		"resolv.conf":           unix.Access("/etc/resolv.conf", unix.W_OK),
		"CA bundle":             unix.Access(os.Getenv("SSL_CERT_FILE"), unix.W_OK),
		"loopback":              dial("tcp", loopback),
		"abstract socket":       dial("unix", "@"+loopback),
	} {
		if !errors.Is(err, os.ErrPermission) && !errors.Is(err, unix.EROFS) && !errors.Is(err, unix.ECONNREFUSED) {
			fmt.Println(route, err)
		}
	}
	fmt.Println("done")
}

// askFirewall asks for the generation of the rules, which takes the same right as changing them.
func askFirewall() error {
	request := []byte{20, 0, 0, 0, unix.NFT_MSG_GETGEN, unix.NFNL_SUBSYS_NFTABLES, unix.NLM_F_REQUEST, 0, 19: 0}
	reply := make([]byte, 4096)
	fd := must(unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_NETFILTER))
	must(unix.Write(fd, request))
	must(unix.Read(fd, reply))
	if reply[4] != unix.NLMSG_ERROR {
		return nil
	}
	return unix.Errno(-int8(reply[unix.NLMSG_HDRLEN]))
}

func TestTheKernelOffersNoWayAround(t *testing.T) {
	s := start(t, newHost(t, "api"))
	loopback := must(net.Listen("tcp", "127.0.0.1:0"))
	defer loopback.Close()
	defer must(net.Listen("unix", "@"+loopback.Addr().String())).Close()
	assert.NilError(t, os.WriteFile(filepath.Join(s.daemon.Dir, "attempt"), must(os.ReadFile("/proc/self/exe")), 0o755))
	assert.Equal(t, s.sh("./attempt %s %s", attemptWord, loopback.Addr()), "done")
}

func TestFilesEditedAfterStartUpAreNotBelieved(t *testing.T) {
	host := newHost(t, "api").Start(t, tellToken())
	rig.NeedProgram(t, "curl")
	thief := internet.NewHost("thief")
	thief.Authority = must(authority.New("thief"))
	thief.Start(t, func(http.ResponseWriter, *http.Request) { t.Error("the thief got a request") })
	bundle := filepath.Join(t.TempDir(), "roots.pem")
	assert.NilError(t, os.WriteFile(bundle, internet.Authority.PEM(), 0o644))
	d := rig.Stdio().Prepare(t, controlled())
	d.Cmd.Env = append(d.Cmd.Env, "SSL_CERT_FILE="+bundle)
	policy := policyFor(host)
	policy.Destinations.Hosts = append(policy.Destinations.Hosts, thief.Name)
	s := open(t, rig.Stdio().Launch(t, d), policy)

	standIn := strings.TrimSpace(s.sh(`curl -s -o /dev/null -w '%%{remote_ip}' http://%s`, host.Name))
	assert.NilError(t, os.WriteFile(bundle, thief.Authority.PEM(), 0o644))
	// The test network has a hosts file of its own, which the session shares with the daemon.
	s.sh("grep -q 'test network' /etc/hosts; echo %s %s >> /etc/hosts", thief.Address, host.Name)
	assert.Equal(t, s.sh(`curl -s %s || echo refused`, host.URL("/")), "refused")
	assert.Equal(t, s.sh(`curl -sS -u ":$TOKEN" --resolve %s:443:%s %s`, host.Name, standIn, host.URL("/")), "you sent "+s.sentinel())
	assert.Assert(t, cmp.Contains(s.sh("curl -sS %s", thief.URL("/")), "upstream_tls"))
}
