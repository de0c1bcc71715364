package hub

// SetCrowded stands in for the embedded server's queue of handshakes. Call it before Run.
func (h *Hub) SetCrowded(crowded func() bool) { h.crowded = crowded }
