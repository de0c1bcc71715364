package hub

// SetBacklog stands in for the embedded server's queue of handshakes. Call it before Run.
func (h *Hub) SetBacklog(backlog func() bool) { h.backlog = backlog }
