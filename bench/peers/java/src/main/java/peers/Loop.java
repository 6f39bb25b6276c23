package peers;

import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** A plain consumer loop: counts in memory, with no transactions and nothing durable. */
public final class Loop {
  public static void main(String[] args) {
    Map<String, Object> settings = new HashMap<>(Job.CONSUMER);
    settings.put("bootstrap.servers", Job.SERVERS);
    settings.put("group.id", Job.GROUP);
    settings.put("enable.auto.commit", false);
    var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), Observation.reader());
    var text = new StringSerializer();
    var producer =
        new KafkaProducer<>(
            Map.<String, Object>of("bootstrap.servers", Job.SERVERS, "batch.size", 256 << 10),
            text, text);
    consumer.subscribe(List.of(Job.TOPIC));

    Map<String, Tally> tallies = new HashMap<>();
    boolean changed = false;
    long dueMs = 0;
    while (true) {
      var records = consumer.poll(Duration.ofMillis(100));
      for (var partition : records.partitions()) {
        count(records.records(partition), tallies);
        changed = true;
      }
      if (changed && (records.isEmpty() || System.currentTimeMillis() >= dueMs)) {
        tallies.forEach(
            (stream, tally) ->
                producer.send(new ProducerRecord<>(Job.OUTPUT, stream, tally.estimate())));
        changed = false;
        dueMs = System.currentTimeMillis() + Job.EMIT_MS;
      }
    }
  }

  private static void count(
      List<ConsumerRecord<String, Observation>> records,
      Map<String, Tally> tallies) {
    for (var record : records) {
      for (Observation seen = record.value(); seen != null; seen = seen.next()) {
        String stream = Job.KEYED ? record.key() : seen.stream();
        tallies.computeIfAbsent(stream, absent -> new Tally()).add(seen);
      }
    }
  }
}
