import java.io.*;
import java.nio.file.Files;
import java.util.*;
import java.util.concurrent.*;
import jep.Interpreter;
import jep.SharedInterpreter;

/**
 * Simulates IPED's PythonTask: one interpreter and one task for each thread, over shared modules.
 * Arguments: IPED's directory, the case's directory, then the evidence files. With -DipedReport=true, IPED is creating
 * a report. Prints one line for each call that the task makes.
 */
public class Host {
    /** The methods of iped.data.IItem that the task uses, with their signatures. */
    public static class Item {
        final int id;
        final File file;

        Item(int id, File file) {
            this.id = id;
            this.file = file;
        }

        public int getId() { return id; }

        public String getPath() { return "/phone.ufdr/" + file.getName(); }

        public Long getLength() { return file.length(); }

        public boolean isDir() { return file.isDirectory(); }

        public boolean isDeleted() { return false; }

        public MediaType getMediaType() { return new MediaType(file.getName().endsWith(".txt") ? "text/plain" : "image/jpeg"); }

        public BufferedInputStream getBufferedInputStream() throws IOException {
            return new BufferedInputStream(Files.newInputStream(file.toPath()));
        }

        /** IPED's VideoThumbTask names and marks the frames that it extracts in this way. */
        public Object getExtraAttribute(String key) { return key.equals("videoThumbnail") && file.getName().contains("_thumb_") ? true : null; }

        public void setExtraAttribute(String key, Object value) {
            for (Object element : value instanceof Collection<?> collection ? collection : List.of(value)) printCall(file.getName(), key, element);
        }

        public void addCategory(String category) { printCall(file.getName(), "category", category); }
    }

    public record MediaType(String name) {
        @Override
        public String toString() { return name; }
    }

    public static class CaseData {
        public boolean isIpedReport() { return Boolean.getBoolean("ipedReport"); }
    }

    public static class Logger {
        public void info(String message) { printCall("log", "info", message); }

        public void error(String message) { printCall("log", "error", message); }
    }

    static void printCall(String target, String key, Object value) {
        System.out.println(String.join("\t", target, key, value.getClass().getSimpleName(), value.toString()));
    }

    static Interpreter loadTask(String[] arguments) {
        Interpreter python = new SharedInterpreter();
        python.set("tasksDirectory", arguments[0] + "/scripts/tasks");
        python.exec("import sys; sys.path.append(tasksDirectory); import RoomtraceTask; task = RoomtraceTask.RoomtraceTask()");
        Map.of("moduleDir", new File(arguments[1], "iped"), "logger", new Logger(), "caseData", new CaseData()).forEach((name, value) -> {
            python.set(name, value);
            python.exec("RoomtraceTask." + name + " = " + name);
        });
        python.invoke("task.getConfigurables");
        python.invoke("task.init", new Object());
        if (!(Boolean) python.invoke("task.isEnabled")) throw new IllegalStateException();
        return python;
    }

    public static void main(String[] arguments) throws Exception {
        Queue<Item> items = new ConcurrentLinkedQueue<>();
        for (int index = 2; index < arguments.length; index++) items.add(new Item(index, new File(arguments[index])));
        Callable<Object> worker = () -> {
            Interpreter python = loadTask(arguments);
            for (Item item; (item = items.poll()) != null; ) python.invoke("task.process", item);
            return null;
        };
        List<Callable<Object>> workers = List.of(worker, worker, worker);
        for (Future<Object> future : Executors.newCachedThreadPool().invokeAll(workers)) future.get();
        Interpreter python = loadTask(arguments);
        for (int index = 0; index < workers.size(); index++) python.invoke("task.finish");
        System.exit(0);
    }
}
