import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * Loads classes that differ only in their names, runs each until it is compiled, and unloads them,
 * for MILLISECONDS. The way to class G00005 goes through one(), zero(), one(), zero()..., its
 * number from the lowest bit, so each stack says which names are true.
 */
public class Churn {
    static final int BITS = 16;

    static class Loader extends ClassLoader {
        Runnable make(String template, int number) throws Exception {
            byte[] code = template.replace("G00000", String.format("G%05d", number))
                    .getBytes(StandardCharsets.ISO_8859_1);
            return (Runnable) defineClass(null, code, 0, code.length).getConstructor().newInstance();
        }
    }

    static void zero(int rest, int left, Runnable work) {
        if (left == 0) work.run();
        else if (rest % 2 == 0) zero(rest / 2, left - 1, work);
        else one(rest / 2, left - 1, work);
    }

    static void one(int rest, int left, Runnable work) {
        if (left == 0) work.run();
        else if (rest % 2 == 0) zero(rest / 2, left - 1, work);
        else one(rest / 2, left - 1, work);
    }

    public static void main(String[] arguments) throws Exception {
        long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1000000;
        int perCollection = Integer.parseInt(arguments[1]);
        String template = new String(
                Files.readAllBytes(Paths.get(System.getProperty("java.class.path"), "G00000.class")),
                StandardCharsets.ISO_8859_1);
        for (int number = 1; System.nanoTime() < end && number < 1 << BITS; number++) {
            Runnable work = new Loader().make(template, number);
            if (number % 2 == 0) zero(number / 2, BITS - 1, work);
            else one(number / 2, BITS - 1, work);
            if (number % perCollection == 0) System.gc();
        }
    }
}
