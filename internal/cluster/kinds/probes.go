package kinds

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func (r *report) probesAndHooks(at *field.Path, c *corev1.Container, grace int64) {
	if c.Lifecycle != nil {
		hook := func(name string, h *corev1.LifecycleHandler) {
			if h == nil {
				return
			}
			at := at.Child("lifecycle", name)
			r.handler(at, corev1.ProbeHandler{Exec: h.Exec, HTTPGet: h.HTTPGet, TCPSocket: h.TCPSocket}, h.Sleep)
			if h.Sleep != nil && (h.Sleep.Seconds < 0 || h.Sleep.Seconds > grace) {
				r.invalid(at.Child("sleep"), h.Sleep.Seconds,
					fmt.Sprintf("must be non-negative and less than terminationGracePeriodSeconds (%d)", grace))
			}
		}
		hook("postStart", c.Lifecycle.PostStart)
		hook("preStop", c.Lifecycle.PreStop)
	}
	r.probe(at, "livenessProbe", c.LivenessProbe)
	r.probe(at, "readinessProbe", c.ReadinessProbe)
	r.probe(at, "startupProbe", c.StartupProbe)
}

func (r *report) probe(container *field.Path, name string, p *corev1.Probe) {
	if p == nil {
		return
	}
	at := container.Child(name)
	r.handler(at, p.ProbeHandler, nil)
	nonNegative(r, at.Child("initialDelaySeconds"), &p.InitialDelaySeconds)
	nonNegative(r, at.Child("timeoutSeconds"), &p.TimeoutSeconds)
	nonNegative(r, at.Child("periodSeconds"), &p.PeriodSeconds)
	nonNegative(r, at.Child("successThreshold"), &p.SuccessThreshold)
	nonNegative(r, at.Child("failureThreshold"), &p.FailureThreshold)
	grace := p.TerminationGracePeriodSeconds
	if grace != nil && *grace <= 0 {
		r.invalid(at.Child("terminationGracePeriodSeconds"), *grace, "must be greater than 0")
	}
	switch readiness := name == "readinessProbe"; {
	case readiness && grace != nil:
		r.invalid(at.Child("terminationGracePeriodSeconds"), grace, "must not be set for readinessProbes")
	case !readiness && p.SuccessThreshold != 1:
		r.invalid(at.Child("successThreshold"), p.SuccessThreshold, "must be 1")
	}
}

func (r *report) handler(at *field.Path, h corev1.ProbeHandler, sleep *corev1.SleepAction) {
	choice := union{report: r, at: at, what: "handler type"}
	if choice.takes("exec", h.Exec != nil) && len(h.Exec.Command) == 0 {
		r.required(at.Child("exec", "command"), "")
	}
	if choice.takes("httpGet", h.HTTPGet != nil) {
		at := at.Child("httpGet")
		r.portOrName(at.Child("port"), h.HTTPGet.Port)
		oneOf(r, at.Child("scheme"), h.HTTPGet.Scheme, corev1.URISchemeHTTP, corev1.URISchemeHTTPS)
		for _, header := range h.HTTPGet.HTTPHeaders {
			r.format(at.Child("httpHeaders"), header.Name, validation.IsHTTPHeaderName)
		}
	}
	if choice.takes("tcpSocket", h.TCPSocket != nil) {
		r.portOrName(at.Child("tcpSocket", "port"), h.TCPSocket.Port)
	}
	if choice.takes("grpc", h.GRPC != nil) {
		r.port(at.Child("grpc", "port"), h.GRPC.Port)
	}
	choice.takes("sleep", sleep != nil)
	if !choice.taken {
		r.required(at, "must specify a handler type")
	}
}

// A union checks a struct of which only one field may be set.
type union struct {
	report *report
	at     *field.Path
	what   string
	taken  bool
}

// takes reports whether the named field is the first that is set, and
// complains of any later one.
func (u *union) takes(name string, set bool) bool {
	if set && u.taken {
		u.report.forbidden(u.at.Child(name), "may not specify more than 1 "+u.what)
		return false
	}
	u.taken = u.taken || set
	return set
}
