package engine

import (
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// rbac fails on a right that the roles deny, and lists those that they grant and no case so far has needed.
func (c *catalogue) rbac() Result {
	if len(c.base.Cluster.RBAC) == 0 {
		return inapplicable("no RBAC files were given")
	}
	if c.created == nil && !c.base.RealClock { // it decides whether Pods start
		if err := c.playCreation(); err != nil {
			return unjudged(err)
		}
	}
	if c.followsSchedule() {
		return inapplicable(neverRests)
	}
	ses, err := c.open(c.lifecycle())
	if err != nil {
		return unjudged(err)
	}
	result := ses.Once(ses.options.Seed, func(run *trace.Run, found []trace.Violation) []trace.Violation {
		var denied []string
		for right, isDenied := range run.Rights {
			if isDenied {
				denied = append(denied, right.String())
			}
		}
		if slices.Sort(denied); len(denied) == 0 {
			return found
		}
		return []trace.Violation{
			violation(run, trace.Expect, trace.Stuck, trace.Key{},
				"the operator's roles do not let it "+strings.Join(denied, ", ")),
		}
	})
	if unused := c.unusedRights(); result.Passed() && len(unused) > 0 && c.base.caveat == "" {
		ses.remarks = append(ses.remarks, "granted and never used: "+strings.Join(unused, "; "))
	}
	return ses.settle(result)
}

func (c *catalogue) unusedRights() []string {
	objects, _, err := memory.RoleObjects(c.base.Cluster.RBAC...)
	if err != nil {
		return nil // the run has reported it
	}
	used, verbs := map[trace.Right]bool{}, map[string][]string{}
	maps.Copy(used, c.base.Caller.Rights)
	for _, x := range c.explorers {
		maps.Copy(used, x.Summary().Rights)
	}
	for right := range used {
		if right.Group == rbacv1.GroupName && right.Verb == "create" {
			return nil // it must hold each right that it grants to others
		}
	}
	for _, rule := range boundRules(objects) {
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				name := trace.Right{Group: group, Resource: resource}.String()
				for _, verb := range rule.Verbs {
					_, needed := used[trace.Right{Verb: verb, Group: group, Resource: resource}]
					// A watch that streams its first list falls back to a plain one.
					// Admission, not a call, needs finalizers.
					_, watched := used[trace.Right{Verb: "watch", Group: group, Resource: resource}]
					// A repeated event is patched, whether or not these cases have repeated one.
					_, created := used[trace.Right{Verb: "create", Group: group, Resource: resource}]
					needed = needed || resource == "events" && created && verb == "patch"
					if !needed && (verb != "list" || !watched) && !strings.HasSuffix(resource, "/finalizers") &&
						!slices.Contains(verbs[name], verb) {
						verbs[name] = append(verbs[name], verb)
					}
				}
			}
		}
	}
	var unused []string
	for _, name := range slices.Sorted(maps.Keys(verbs)) {
		unused = append(unused, strings.Join(verbs[name], ",")+" on "+name)
	}
	return unused
}

// boundRules returns the rules of the roles that a binding names.
func boundRules(objects []client.Object) []rbacv1.PolicyRule {
	rules, bound := map[[2]string][]rbacv1.PolicyRule{}, []rbacv1.RoleRef{}
	for _, obj := range objects {
		switch o := obj.(type) {
		case *rbacv1.Role:
			rules[[2]string{"Role", o.Name}] = o.Rules
		case *rbacv1.ClusterRole:
			rules[[2]string{"ClusterRole", o.Name}] = o.Rules
		case *rbacv1.RoleBinding:
			bound = append(bound, o.RoleRef)
		case *rbacv1.ClusterRoleBinding:
			bound = append(bound, o.RoleRef)
		}
	}
	var all []rbacv1.PolicyRule
	for _, ref := range bound {
		all = append(all, rules[[2]string{ref.Kind, ref.Name}]...)
	}
	return all
}
