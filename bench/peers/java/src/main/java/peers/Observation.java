package peers;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.ethlo.time.ITU;
import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.protobuf.CodedInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.SchemaBuilder;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DatumReader;
import org.apache.avro.io.DecoderFactory;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.serialization.Deserializer;

/** What a record says, with the next one where it says several. A bad record gives null. */
record Observation(String stream, int outcome, long timeMs, Observation next) {
  Observation(String stream, int outcome, long timeMs) {
    this(stream, outcome, timeMs, null);
  }

  static final Observation ONE = new Observation("all", 1, 0);
  static final Observation ZERO = new Observation("all", 0, 0);

  static Deserializer<Observation> reader() {
    return switch (Job.FORMAT) {
      case "json" -> new Json();
      case "protobuf" -> new Protobuf();
      case "avro" -> new Avro();
      default -> new Bare();
    };
  }

  private static final class Bare implements Deserializer<Observation> {
    @Override
    public Observation deserialize(String topic, byte[] value) {
      return value.length == 1 ? of(value[0]) : null;
    }

    /** The consumer calls this one, which spares it a copy. */
    @Override
    public Observation deserialize(String topic, Headers headers, ByteBuffer value) {
      return value.remaining() == 1 ? of(value.get(value.position())) : null;
    }

    private static Observation of(byte digit) {
      return digit == '1' ? ONE : digit == '0' ? ZERO : null;
    }
  }

  private static final class Json implements Deserializer<Observation> {
    private final JsonFactory factory = new JsonFactory();
    private static final boolean IN_HEADER = Job.LAYOUT.equals("headers");
    private static final boolean IN_LIST = Job.LAYOUT.equals("list");
    private static final boolean GROUPED = Job.LAYOUT.equals("groupings");

    @Override
    public Observation deserialize(String topic, Headers headers, byte[] value) {
      byte[] stream = IN_HEADER ? headers.lastHeader("ce_source").value() : null;
      return read(value, stream == null ? null : new String(stream, UTF_8));
    }

    @Override
    public Observation deserialize(String topic, byte[] value) {
      return read(value, null);
    }

    private Observation read(byte[] value, String stream) {
      try (JsonParser parser = factory.createParser(value)) {
        parser.nextToken();
        return IN_LIST ? list(parser) : GROUPED ? groupings(parser) : object(parser, stream, null);
      } catch (IOException unreadable) {
        return null;
      }
    }

    private static Observation object(JsonParser parser, String region, Observation next)
        throws IOException {
      int outcome = -1;
      long timeMs = 0;
      for (String field; (field = parser.nextFieldName()) != null; ) {
        JsonToken token = parser.nextToken();
        if (field.equals("region")) {
          region = parser.getText();
        } else if (field.equals("outcome") && token == JsonToken.VALUE_NUMBER_INT) {
          outcome = parser.getIntValue();
        } else if (Job.TIMED && field.equals("ts")) {
          timeMs = ITU.parseLenient(parser.getText()).toInstant().toEpochMilli();
        } else {
          parser.skipChildren();
        }
      }
      return outcome == 0 || outcome == 1 ? new Observation(region, outcome, timeMs, next) : next;
    }

    private static Observation list(JsonParser parser) throws IOException {
      Observation items = null;
      for (String field; (field = parser.nextFieldName()) != null; ) {
        if (parser.nextToken() == JsonToken.START_ARRAY && field.equals("events")) {
          while (parser.nextToken() == JsonToken.START_OBJECT) {
            items = object(parser, null, items);
          }
        } else {
          parser.skipChildren();
        }
      }
      return items;
    }

    private static Observation groupings(JsonParser parser) throws IOException {
      String[] labels = new String[4];
      int status = 0;
      for (String field; (field = parser.nextFieldName()) != null; ) {
        parser.nextToken();
        switch (field) {
          case "region" -> labels[0] = parser.getText();
          case "psp" -> labels[1] = parser.getText();
          case "country" -> labels[2] = parser.getText();
          case "method" -> labels[3] = parser.getText();
          case "status" -> status = parser.getIntValue();
          default -> parser.skipChildren();
        }
      }
      Observation each = null;
      for (String label : labels) {
        each = new Observation(label, status >= 500 ? 1 : 0, 0, each);
      }
      return each;
    }
  }

  /** As a generated class would for a message of only the two fields, with no registry to ask. */
  private static final class Protobuf implements Deserializer<Observation> {
    private static final int PREFIX_BYTES = 6;
    private static final int REGION_TAG = 3 << 3 | 2;
    private static final int OUTCOME_TAG = 5 << 3;

    @Override
    public Observation deserialize(String topic, byte[] value) {
      var input = CodedInputStream.newInstance(value, PREFIX_BYTES, value.length - PREFIX_BYTES);
      String region = "";
      boolean outcome = false;
      try {
        for (int tag; (tag = input.readTag()) != 0; ) {
          switch (tag) {
            case REGION_TAG -> region = input.readStringRequireUtf8();
            case OUTCOME_TAG -> outcome = input.readBool();
            default -> input.skipField(tag);
          }
        }
      } catch (IOException unreadable) {
        return null;
      }
      return new Observation(region, outcome ? 1 : 0, 0);
    }
  }

  private static final class Avro implements Deserializer<Observation> {
    /** Only the fields that the job needs, so that the others are skipped. */
    private static final Schema WANTED =
        SchemaBuilder.record("Observation").fields()
            .requiredString("region").requiredInt("outcome").endRecord();

    private final Map<Integer, DatumReader<GenericRecord>> readers = new HashMap<>();
    private BinaryDecoder decoder;
    private GenericRecord reused;

    @Override
    public Observation deserialize(String topic, byte[] value) {
      var reader = readers.computeIfAbsent(ByteBuffer.wrap(value).getInt(1), Avro::lookUp);
      decoder = DecoderFactory.get().binaryDecoder(value, 5, value.length - 5, decoder);
      try {
        reused = reader.read(reused, decoder);
      } catch (IOException unreadable) {
        return null;
      }
      return new Observation(reused.get(0).toString(), (Integer) reused.get(1), 0);
    }

    private static DatumReader<GenericRecord> lookUp(int id) {
      try (var body = URI.create(Job.REGISTRY + "/schemas/ids/" + id).toURL().openStream()) {
        String text = new ObjectMapper().readTree(body).get("schema").asText();
        return GenericData.get().getFastReaderBuilder()
            .createDatumReader(new Schema.Parser().parse(text), WANTED);
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }
  }
}
