package manual

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/eip/client"
	"a13n-envd/modules/egress/authority"
	"a13n-envd/test/egress/testnet"
)

const (
	token = "made-up-token-0123456789abcdef"
	// privateName is the Host again, with a certificate that the system does not trust.
	privateName = "private.example.com"
)

// startSites serves the names that the examples use, and returns the Host among them.
func startSites(t *testing.T) *host {
	private, err := authority.New("a company")
	assert.NilError(t, err)
	h := &host{t: t, privateRoot: private.PEM(), visits: make(chan visit, 16)}
	for name, handler := range map[string]http.HandlerFunc{
		"host.example.com": h.ServeHTTP,
		privateName:        h.ServeHTTP,
		"example.com":      answer("Example Domain\n"),
		"proxy.golang.org": answer("v0.1.0\n"),
		"api.github.com":   testnet.WithToken(token, answer("{\n  \"login\": \"me\",\n  \"id\": 1\n}\n")),
	} {
		site := internet.NewHost("site")
		site.Name = name
		if name == privateName {
			site.Authority = private
		}
		internet.Point(name, site.Address)
		site.Start(t, handler)
	}
	return h
}

func answer(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
}

// host stands in for Harness UI. It approves each device when it asks for the second time.
type host struct {
	t           *testing.T
	privateRoot []byte
	asked       sync.Map // by Authorization header
	visits      chan visit
}

// visit is a device that has dialled in.
type visit struct {
	path, authorization string
	device              *client.Device
}

func (h *host) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	authorization := r.Header.Get("Authorization")
	if r.Method == http.MethodPost {
		if _, again := h.asked.LoadOrStore(authorization, true); again {
			fmt.Fprint(w, `{"status":"approved","resource_id":"device-1","websocket_url":"/api/devices/device-1/connect"}`)
		} else {
			fmt.Fprint(w, `{"status":"pending","challenge":{"verification_code":"3F9A-C210"},"approval_url":"/settings/environments","poll_after_seconds":1}`)
		}
		return
	}
	link, err := client.Upgrade(w, r)
	if err != nil {
		return
	}
	if device, err := client.Connect(h.t.Context(), link); err == nil {
		h.visits <- visit{r.URL.Path, authorization, device}
	}
}
