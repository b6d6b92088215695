// Package pairing owns the exchange by which a Host comes to trust a device: the device presents a
// credential that it made, shows a code, and asks again until someone has approved that code in the Host.
package pairing

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"a13n-envd/internal/config"
	"a13n-envd/internal/dial"
	"a13n-envd/internal/state"
)

const (
	pairingPath     = "api/envd/pair"
	attemptTimeout  = 10 * time.Second
	approvalTimeout = 10 * time.Minute
	maxAnswerBytes  = 64 << 10
	maxCodeBytes    = 32
	// maxNameLength is Harness UI's limit. Another Host may take more, so it only appears in advice.
	maxNameLength = 128
)

// Request asks a Host to register a device.
type Request struct {
	Host           Address
	Dialer         *dial.Dialer
	Credential     string
	DeviceID, Name string
	// Pending is called once for each new code. The page at which to approve it may be empty.
	Pending func(code, page string)
	// Retrying is called when a Host that had answered no longer does.
	Retrying func(reason error)
}

type answer struct {
	Status    string `json:"status"`
	Challenge struct {
		Code string `json:"verification_code"`
	} `json:"challenge"`
	PollAfterSeconds float64 `json:"poll_after_seconds"`
	ApprovalURL      string  `json:"approval_url"`
	state.Registration
}

// transientError is a failure that is worth a retry, once the Host has answered before.
type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

// Await returns the Host's approval. A Host that has not answered yet gets one attempt, so that a wrong
// URL shows at once; one that has answered is retried through restarts and network trouble.
func (r *Request) Await(ctx context.Context) (*state.Registration, error) {
	transport := r.Dialer.Transport()
	transport.DisableKeepAlives = true
	return r.await(ctx, transport)
}

func (r *Request) await(ctx context.Context, transport http.RoundTripper) (*state.Registration, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, approvalTimeout,
		errors.New("the device was not approved within 10 minutes; run connect again to go on"))
	defer cancel()
	var pending answer
	for failing := false; ; {
		latest, err := r.ask(ctx, transport)
		_, transient := errors.AsType[transientError](err)
		switch {
		case err == nil && latest.Status == "approved":
			return &latest.Registration, nil
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case err == nil:
			if latest.Challenge.Code != pending.Challenge.Code {
				r.Pending(latest.Challenge.Code, r.Host.approvalPage(latest.ApprovalURL))
			}
			pending = latest
		case !transient || pending.Status == "":
			return nil, err
		case !failing:
			r.Retrying(err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(time.Duration(min(max(pending.PollAfterSeconds, 1), 10) * float64(time.Second))):
		}
	}
}

// ask makes one attempt.
func (r *Request) ask(ctx context.Context, transport http.RoundTripper) (answer, error) {
	status, body, err := r.post(ctx, transport)
	switch {
	case dial.RejectedTLS(err):
		return answer{}, transientError{fmt.Errorf("TLS validation failed: %w", err)}
	case err != nil:
		return answer{}, transientError{fmt.Errorf("cannot reach the Host: %s", dial.Explain(err))}
	case dial.Transient(status):
		return answer{}, transientError{r.refusal(status, body)}
	case status/100 != 2:
		return answer{}, r.refusal(status, body)
	}
	latest, err := r.parse(body)
	if err != nil {
		return answer{}, fmt.Errorf("the Host's answer is invalid: %w", err)
	}
	return latest, nil
}

func (r *Request) post(ctx context.Context, transport http.RoundTripper) (status int, body []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	question, err := json.Marshal(map[string]string{"device_id": r.DeviceID, "name": r.Name}, json.Deterministic(true))
	if err != nil {
		return 0, nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.Host.String()+pairingPath, bytes.NewReader(question))
	if err != nil {
		return 0, nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + r.Credential}, "Content-Type": {"application/json"}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	return response.StatusCode, body, err
}

func (r *Request) parse(body []byte) (a answer, err error) {
	if len(body) > maxAnswerBytes || json.Unmarshal(body, &a) != nil {
		return a, errors.New("it is not the JSON of a pairing; check that the URL is that of Harness UI")
	}
	switch code := a.Challenge.Code; {
	case a.Status == "approved" && a.ResourceID != "" && a.WebSocketURL != "":
		_, err = r.Host.WebSocket(a.WebSocketURL)
	case a.Status != "pending":
		err = errors.New("it is neither pending nor a complete approval")
	case code == "" || len(code) > maxCodeBytes || !printable(code):
		err = errors.New("its verification code is missing, too long or not printable")
	}
	if strings.Contains(a.ApprovalURL, r.Credential) {
		a.ApprovalURL = ""
	}
	return a, err
}

// refusal explains a status, with the Host's own reason if that is safe to show.
func (r *Request) refusal(status int, body []byte) error {
	const maxBodyBytes, maxReasonCodeBytes, maxMessageBytes = 4 << 10, 128, 512
	var parsed struct {
		Error struct {
			Code    string `json:"code"`
			Message string `json:"message"`
		} `json:"error"`
	}
	reason, advice := "", ""
	if given := &parsed.Error; len(body) <= maxBodyBytes && json.Unmarshal(body, &parsed) == nil &&
		config.IsWord(given.Code, "_") && len(given.Code) <= maxReasonCodeBytes &&
		len(given.Message) <= maxMessageBytes && printable(given.Message) {
		reason = strings.ReplaceAll(fmt.Sprintf(" (%s: %s)", given.Code, given.Message), r.Credential, "[credential]")
	}
	switch {
	case status/100 == 3:
		advice = "; a redirect is never followed with a credential, so use the URL that it leads to"
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed:
		advice = "; check that the URL is that of Harness UI, and not of one of its pages"
	case status == http.StatusBadRequest && (r.Name != strings.TrimSpace(r.Name) || utf8.RuneCountInString(r.Name) > maxNameLength):
		advice = fmt.Sprintf("; replace the name %q by a --name of at most %d characters, with no space at either end", r.Name, maxNameLength)
	}
	return fmt.Errorf("the Host answered %s%s", dial.Status(status), reason+advice)
}
