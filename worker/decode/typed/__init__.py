"""What the decoders of typed values share: Avro, Protobuf and Connect's envelope."""
