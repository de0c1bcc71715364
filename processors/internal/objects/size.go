package objects

import "github.com/fleetstream/fleetstream/events"

// Size estimates the bytes of an object with these conditions. Its other fields have small limits.
func Size(conditions []events.ObjectCondition) int {
	const object, condition = 512, 64
	size := object
	for _, c := range conditions {
		size += condition + len(c.Type) + len(c.Reason) + len(c.Message)
	}
	return size
}

// Size estimates the bytes of all objects. The store may be nil.
func (s *Store) Size() (size int) {
	for i := 0; s != nil && i < len(s.Kinds); i++ {
		size += s.Kinds[i].size
	}
	return size
}

// SizeOf returns the size of the object that an entry would replace, or 0. The store may be nil.
func (s *Store) SizeOf(entry *events.Object) int {
	if s == nil {
		return 0
	}
	if i, known := s.findKind(entry.Kind); known {
		if o := s.Kinds[i].find(keyOf(entry)); o != nil {
			return Size(o.Conditions)
		}
	}
	return 0
}
