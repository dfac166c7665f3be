import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpFilter;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;
import org.apache.tomcat.util.descriptor.web.FilterDef;
import org.apache.tomcat.util.descriptor.web.FilterMap;

/** Tomcat on loopback, with a servlet under 40 filters. It prints its port. */
public class Web extends HttpServlet {
    static final Pattern PRICE = Pattern.compile("(\\d+)\\.(\\d\\d)");

    static String render() {
        return IntStream.range(0, 300).mapToObj(i -> String.format("item%d=%d.%02d", i, i * 7, i % 100))
                .collect(Collectors.joining(","));
    }

    static long parse(String text) {
        long sum = 0;
        for (int i = 0; i < 3; i++)
            sum += PRICE.matcher(text).results().mapToLong(each -> Long.parseLong(each.group(1))).sum();
        return sum;
    }

    static int index(String text) {
        Map<String, Integer> words = new TreeMap<>();
        for (String word : text.split("[,=.]")) words.merge(word, 1, Integer::sum);
        return words.size();
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        long sum = 0;
        for (int i = 0; i < 10; i++) {
            String text = render();
            sum += parse(text) + index(text);
        }
        response.getWriter().print(sum);
    }

    static class Pass extends HttpFilter {
        @Override
        protected void doFilter(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
                throws IOException, ServletException {
            chain.doFilter(request, response);
        }
    }

    public static void main(String[] arguments) throws Exception {
        Tomcat tomcat = new Tomcat();
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        Context context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "web", new Web()).addMapping("/");
        for (int i = 0; i < 40; i++) {
            FilterDef filter = new FilterDef();
            FilterMap map = new FilterMap();
            filter.setFilterName("pass" + i);
            filter.setFilter(new Pass());
            map.setFilterName("pass" + i);
            map.addURLPattern("/*");
            context.addFilterDef(filter);
            context.addFilterMap(map);
        }
        tomcat.start();
        System.out.println(tomcat.getConnector().getLocalPort());
        tomcat.getServer().await();
    }
}
