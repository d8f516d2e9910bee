visits(0).

+!poll(R)[source(From)] : visits(V) <-
  -+visits(V + 1); .send(From, achieve, answer(R * V + 1)).
