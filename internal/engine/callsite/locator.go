package callsite

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// A Locator picks the line that matters from the stack of an API call, and gives it a name
// that no other file has. The zero value has learnt nothing, and picks the innermost line.
type Locator struct {
	lines map[Frame]*usage
	// files holds the whole paths that share each base name.
	files map[string][]string
}

// A usage is what has been seen to pass through one line.
type usage struct {
	kinds   map[string]bool
	callers map[Frame]bool
}

// Learn takes in a call on objects of the given kind.
func (l *Locator) Learn(frames []Frame, kind string) {
	if l.lines == nil {
		l.lines, l.files = map[Frame]*usage{}, map[string][]string{}
	}
	for i, frame := range frames {
		if l.lines[frame] == nil {
			l.lines[frame] = &usage{map[string]bool{}, map[Frame]bool{}}
		}
		l.lines[frame].kinds[kind] = true
		if i+1 < len(frames) {
			l.lines[frame].callers[frames[i+1]] = true
		}
		if base := path.Base(frame.File); !slices.Contains(l.files[base], frame.File) {
			l.files[base] = append(l.files[base], frame.File)
		}
	}
}

// Locate returns the position of the first frame outside any shared helper, and that frame's index.
// A shared helper is code that several lines call, for objects of several kinds.
func (l *Locator) Locate(frames []Frame) (site string, index int) {
	if len(frames) == 0 {
		return "", 0
	}
	for i, frame := range frames[:len(frames)-1] {
		u := l.lines[frame]
		if u == nil || len(u.kinds) < 2 {
			break
		}
		if len(u.callers) > 1 {
			index = i + 1
		}
	}
	return l.name(frames[index].File) + ":" + strconv.Itoa(frames[index].Line), index
}

// name returns the shortest end of a path that tells it from the other files that have been seen.
func (l *Locator) name(file string) string {
	dir, name := path.Split(file)
	for namesakes := l.files[name]; dir != "" && slices.ContainsFunc(namesakes, func(other string) bool {
		return other != file && strings.HasSuffix(other, "/"+name)
	}); {
		var folder string
		dir, folder = path.Split(strings.TrimSuffix(dir, "/"))
		name = folder + "/" + name
	}
	return name
}
