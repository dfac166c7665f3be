import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.handler.AbstractHandler;

/** Scores payments. /fraud/TASK/MS does something unusual for that long. */
public class Fraud extends AbstractHandler {
    static final ReentrantLock accounts = new ReentrantLock(), cards = new ReentrantLock();

    static int score() {
        accounts.lock();
        try {
            return Long.toString(System.nanoTime()).hashCode() % 100;
        } finally {
            accounts.unlock();
        }
    }

    /** Fills the heap but for a little, and goes on allocating. */
    static void loadHistory(long ms) {
        long end = System.nanoTime() + ms * 1_000_000;
        List<long[][]> history = new ArrayList<>();
        for (int turn = 0; System.nanoTime() < end; turn++) {
            long[][] day = new long[1000][4];
            if (history.size() < 1300)
                history.add(day);
            else
                history.set(turn % history.size(), day);
        }
    }

    /** This and splitAccounts take the locks in opposite orders, until one gives up. */
    static void mergeAccounts(long ms) throws InterruptedException {
        takeBoth(accounts, cards, ms);
    }

    static void splitAccounts(long ms) throws InterruptedException {
        takeBoth(cards, accounts, ms);
    }

    static void takeBoth(ReentrantLock first, ReentrantLock second, long ms)
            throws InterruptedException {
        first.lock();
        try {
            while (!second.isLocked())
                Thread.sleep(1);
            if (second.tryLock(ms, TimeUnit.MILLISECONDS))
                second.unlock();
        } finally {
            first.unlock();
        }
    }

    @Override
    public void handle(String path, Request base, HttpServletRequest request,
            HttpServletResponse response) throws IOException {
        String[] words = path.split("/");
        try {
            switch (words[2]) {
                case "history" -> loadHistory(Long.parseLong(words[3]));
                case "merge" -> mergeAccounts(Long.parseLong(words[3]));
                case "split" -> splitAccounts(Long.parseLong(words[3]));
                default -> response.getWriter().print(score());
            }
        } catch (InterruptedException e) {
            throw new IOException(e);
        }
        base.setHandled(true);
    }

    public static void main(String[] arguments) throws Exception {
        Server server = new Server(80);
        server.setHandler(new Fraud());
        server.start();
    }
}
