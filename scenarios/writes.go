package scenarios

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/engine/story"
)

// Create creates the object, once a namesake has gone. With no namespace it goes into
// "default". An owner reference with no UID gets that of the living owner of its name.
func Create(obj client.Object) Step { return Step(story.Create(obj)) }

// Update edits the live object that obj names, and does so again after a conflict.
func Update[O client.Object](obj O, edit func(O)) Step { return Step(story.Update(obj, edit)) }

// UpdateStatus is [Update] for the status subresource, to play the part of another controller.
func UpdateStatus[O client.Object](obj O, edit func(O)) Step {
	return Step(story.UpdateStatus(obj, edit))
}

// Delete deletes the live object that obj names. It does not wait for it to go.
func Delete(obj client.Object, opts ...client.DeleteOption) Step {
	return Step(story.Delete(obj, opts...))
}

// Child stands for an object whose name is not known beforehand, as the target of a step.
// It means the oldest living descendant of owner that has like's kind and labels.
// The step waits until there is one.
func Child[O client.Object](owner client.Object, like O) O { return story.Child(owner, like) }
