// Package matchers has Gomega matchers for Kubernetes objects, ownership and
// garbage collection.
//
//	Expect(deployment).To(matchers.BeControlledBy(cr))
//	Eventually(komega.Object(cr)).Should(matchers.HaveCondition("Ready", "True").Current())
//	Expect(secret).To(matchers.BeCollectedWith(cr).In(c))
//	Eventually(cr).Should(matchers.BeGone().In(c))
//
// They take typed, unstructured and metadata-only objects, and change none of
// them. Those that look beyond the object get a client through In, and read the
// cluster afresh each time they are polled.
//
// A nil, a wrong type, a failed read or a question that cannot be answered is an
// error, which fails an assertion whether or not it is negated. A failure names
// the object, what was wanted and what was seen, and never shows a Secret's values.
package matchers
