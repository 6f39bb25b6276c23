import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.*;

/** Arguments: servers, a topic for batches in every codec, and one for serialised values. */
public class Writer {
    public static void main(String[] args) throws Exception {
        for (String codec : new String[] {"none", "gzip", "snappy", "lz4", "zstd"}) {
            try (var producer = producer(args[0], codec)) {
                for (int i = 0; i < 300; i++) {
                    byte[] key = i % 3 == 0 ? null : ("k" + i).getBytes();
                    byte[] value = i % 7 == 0 ? null : "01".repeat(i).getBytes();
                    long time = 1_800_000_000_000L - i * i;
                    var record = new ProducerRecord<>(args[1], 0, time, key, value);
                    if (i % 2 == 0) record.headers().add("h", value);
                    producer.send(record);
                }
            }
        }
        try (var producer = producer(args[0], "none")) {
            for (int n : new int[] {1, 0, 2, -1}) {
                for (byte[] value : new byte[][] {
                    new BooleanSerializer().serialize("", n == 1),
                    new ShortSerializer().serialize("", (short) n),
                    new IntegerSerializer().serialize("", n),
                    new LongSerializer().serialize("", (long) n),
                    new FloatSerializer().serialize("", (float) n),
                    new DoubleSerializer().serialize("", (double) n),
                }) producer.send(new ProducerRecord<>(args[2], value));
            }
        }
    }

    static KafkaProducer<byte[], byte[]> producer(String servers, String codec) {
        return new KafkaProducer<>(
            Map.<String, Object>of(
                "bootstrap.servers", servers, "compression.type", codec,
                "linger.ms", 1000, "batch.size", 200_000),
            new ByteArraySerializer(), new ByteArraySerializer());
    }
}
