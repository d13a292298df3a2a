package apiserver

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const issuer = "https://kubernetes.default.svc"

var serviceAccounts = schema.GroupResource{Resource: "serviceaccounts"}

// claims are the payload of a service account's token.
type claims struct {
	Audiences  []string `json:"aud"`
	Expiry     int64    `json:"exp"`
	Issued     int64    `json:"iat"`
	Issuer     string   `json:"iss"`
	Subject    string   `json:"sub"`
	Kubernetes struct {
		Namespace string `json:"namespace"`
		Account   struct {
			Name string `json:"name"`
			UID  string `json:"uid"`
		} `json:"serviceaccount"`
	} `json:"kubernetes.io"`
}

// sign returns the JSON Web Token of a payload, under a key made from the server's seed.
func (s *Server) sign(payload []byte) string {
	encode := base64.RawURLEncoding.EncodeToString
	text := encode([]byte(`{"alg":"HS256"}`)) + "." + encode(payload)
	mac := hmac.New(sha256.New, binary.BigEndian.AppendUint64(nil, s.options.Seed))
	mac.Write([]byte(text))
	return text + "." + encode(mac.Sum(nil))
}

func (s *Server) issueToken(r *request, request *authenticationv1.TokenRequest) error {
	account := s.store.Get(serviceAccounts, r.key())
	if account == nil {
		return r.notFound()
	}
	if request.Name != "" && request.Name != r.name {
		return r.invalid(field.ErrorList{
			field.Invalid(metadataPath.Child("name"), request.Name, "must match the service account name if specified"),
		})
	}
	spec := &request.Spec
	if spec.BoundObjectRef != nil {
		return apierrors.NewBadRequest("spec.boundObjectRef is not supported by the in-memory cluster")
	}
	seconds := ptr.Deref(spec.ExpirationSeconds, 3600)
	if seconds < 600 || seconds > 1<<32 {
		problem := "may not specify a duration less than 10 minutes"
		if seconds > 600 {
			problem = "may not specify a duration larger than 2^32 seconds"
		}
		return apierrors.NewInvalid(r.body.Kind.GroupKind(), "",
			field.ErrorList{field.Invalid(field.NewPath("spec", "expirationSeconds"), seconds, problem)})
	}
	if spec.ExpirationSeconds = &seconds; len(spec.Audiences) == 0 {
		spec.Audiences = []string{issuer}
	}
	request.Name, request.UID, request.CreationTimestamp = r.name, account.Object.GetUID(), now()
	c := claims{
		Audiences: spec.Audiences, Issued: request.CreationTimestamp.Unix(),
		Issuer: issuer, Subject: serviceaccount.MakeUsername(r.namespace, r.name),
	}
	c.Expiry = c.Issued + seconds
	c.Kubernetes.Namespace, c.Kubernetes.Account.Name, c.Kubernetes.Account.UID = r.namespace,
		r.name, string(account.Object.GetUID())
	payload, err := json.Marshal(c)
	request.Status = authenticationv1.TokenRequestStatus{
		Token: s.sign(payload), ExpirationTimestamp: metav1.Unix(c.Expiry, 0),
	}
	return err
}

// Issued reports whether token is a live one that the server gave to a service account.
func (s *Server) Issued(token string) bool {
	_, _, err := s.bearer(token, nil)
	return err == nil
}

// bearer returns the holder of a token and which of some audiences, by default the server itself, it is for.
func (s *Server) bearer(token string, audiences []string) (*authenticationv1.UserInfo, []string, error) {
	_, rest, _ := strings.Cut(token, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	payload, err := base64.RawURLEncoding.DecodeString(encoded)
	var c claims
	if err != nil || !hmac.Equal([]byte(s.sign(payload)), []byte(token)) || json.Unmarshal(payload, &c) != nil {
		return nil, nil, errors.New("invalid bearer token")
	}
	if len(audiences) == 0 {
		audiences = []string{issuer}
	}
	audiences = slices.DeleteFunc(c.Audiences, func(audience string) bool {
		return !slices.Contains(audiences, audience)
	})
	namespace, holder := c.Kubernetes.Namespace, c.Kubernetes.Account
	account := s.store.Get(serviceAccounts, client.ObjectKey{Namespace: namespace, Name: holder.Name})
	switch {
	case time.Now().Unix() > c.Expiry:
		return nil, nil, errors.New("service account token has expired")
	case len(audiences) == 0:
		return nil, nil, errors.New("token audiences are invalid for the target audiences")
	case account == nil || string(account.Object.GetUID()) != holder.UID:
		return nil, nil, errors.New("service account token has been invalidated")
	}
	return &authenticationv1.UserInfo{
		Username: c.Subject, UID: holder.UID,
		Groups: append(serviceaccount.MakeGroupNames(namespace), user.AllAuthenticated),
	}, audiences, nil
}
