import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;
import org.apache.coyote.AbstractProtocol;

/** The shop's prices. /fault/NAME/MILLISECONDS has it do something unusual. */
public class Pricing extends HttpServlet {
    static final Object rates = new Object(), credit = new Object();
    static final Semaphore connections = new Semaphore(4);
    static final Pattern COUPON = Pattern.compile("(.*a){8}b");
    static final Map<String, Long> faults = new ConcurrentHashMap<>();
    static AbstractProtocol<?> protocol;

    static boolean isOn(String name) {
        return System.currentTimeMillis() < faults.getOrDefault(name, 0L);
    }

    static void pause(long milliseconds) {
        try {
            Thread.sleep(milliseconds);
        } catch (InterruptedException stop) {
            Thread.currentThread().interrupt();
        }
    }

    static int lookUpRate() {
        synchronized (rates) {
            return IntStream.range(0, 200).mapToObj(Integer::toString).mapToInt(String::length).sum();
        }
    }

    static int quote() {
        connections.acquireUninterruptibly();
        try {
            pause(1);
        } finally {
            connections.release();
        }
        return lookUpRate();
    }

    static void reloadRates(long milliseconds) {
        synchronized (rates) {
            pause(milliseconds);
        }
    }

    static void exportStatements(long milliseconds) {
        connections.acquireUninterruptibly(4);
        pause(milliseconds);
        connections.release(4);
    }

    static void askTaxOffice() {
        pause(800);
    }

    static boolean validateCoupon() {
        return COUPON.matcher("a".repeat(24)).matches();
    }

    static void cacheEverything() {
        ArrayDeque<long[]> entries = new ArrayDeque<>();
        while (isOn("cache")) {
            entries.add(new long[14]);
            if (entries.size() > 780_000) entries.remove();
        }
    }

    static void transferCredit() {
        synchronized (credit) {
            pause(100);
            lookUpRate();
        }
    }

    static void auditRates() {
        synchronized (rates) {
            pause(100);
            synchronized (credit) {
                lookUpRate();
            }
        }
    }

    static void stopAccepting(long milliseconds) {
        int usual = protocol.getMaxConnections();
        protocol.setMaxConnections(1);
        pause(milliseconds);
        protocol.setMaxConnections(usual);
    }

    static void beginFault(String name, long milliseconds) {
        faults.put(name, System.currentTimeMillis() + milliseconds);
        switch (name) {
            case "reload" -> reloadRates(milliseconds);
            case "export" -> exportStatements(milliseconds);
            case "cache" -> cacheEverything();
            case "pause" -> stopAccepting(milliseconds);
            case "deadlock" -> {
                new Thread(Pricing::transferCredit).start();
                new Thread(Pricing::auditRates).start();
            }
            default -> { }
        }
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse reply) throws IOException {
        String[] path = request.getRequestURI().split("/");
        if (path[1].equals("fault")) {
            beginFault(path[2], Long.parseLong(path[3]));
            return;
        }
        if (isOn("tax")) askTaxOffice();
        if (isOn("coupon")) validateCoupon();
        reply.getWriter().print(quote());
    }

    public static void main(String[] arguments) throws Exception {
        Tomcat tomcat = new Tomcat();
        tomcat.setPort(80);
        protocol = (AbstractProtocol<?>) tomcat.getConnector().getProtocolHandler();
        protocol.setAcceptCount(8);
        Context context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "pricing", new Pricing());
        context.addServletMappingDecoded("/*", "pricing");
        tomcat.start();
        tomcat.getServer().await();
    }
}
