// Package versions hides the differences between controller-runtime 0.22 to 0.25, and between the
// k8s.io modules 0.34 to 0.37 that go with them. Its subpackage serverside does the same for the
// libraries that only an API server needs, so that the keeper and the faults do not link those.
//
// Go has no build constraint for the version of a module, so the code here never names anything that
// one of the versions lacks. It uses two means instead:
//
//   - A struct embeds a library's interface, and one level deeper a stand-in for the method that old
//     versions lack. Go selects the shallower method, so the stand-in counts only where it is needed.
//     A generic function can then infer the types in that method's signature.
//   - A function whose parameters have changed is called through a type switch.
package versions
