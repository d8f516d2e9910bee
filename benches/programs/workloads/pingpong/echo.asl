+!ping(I, Old)[source(From)] <- .send(From, achieve, pong(I, (Old * 31 + I) mod 1000003)).
