package httpapi

func (s *server) routeDeliveries() {}
