import com.google.common.eventbus.Subscribe;
import com.google.gson.*;
import java.io.File;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.*;
import java.util.concurrent.*;
import java.util.regex.Matcher;
import javax.swing.*;
import org.apache.commons.lang3.SerializationUtils;
import org.python.util.PythonInterpreter;
import org.sleuthkit.autopsy.CallRecorder;
import org.sleuthkit.autopsy.casemodule.Case;
import org.sleuthkit.autopsy.ingest.*;
import org.sleuthkit.autopsy.report.*;
import org.sleuthkit.datamodel.*;

/** Simulates Autopsy on a real case database. Each input line is a JSON call of one public method; see host.py. */
public class Host {
    static final Gson GSON = new GsonBuilder().serializeNulls().create();
    SleuthkitCase database;
    IngestModuleFactoryAdapter factory;
    Map<String, GeneralReportModuleAdapter> reportModules = new TreeMap<>();
    IngestModuleIngestJobSettings jobSettings;
    long jobCount;

    public static void main(String[] arguments) throws Exception {
        PrintStream output = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        System.setOut(System.err);
        Scanner input = new Scanner(System.in, StandardCharsets.UTF_8);
        Host host = new Host();
        while (input.hasNextLine()) {
            JsonObject call = JsonParser.parseString(input.nextLine()).getAsJsonObject();
            try {
                CallRecorder.recordCall("result", Host.class.getMethod(getString(call, "method"), JsonObject.class).invoke(host, call));
            } catch (ReflectiveOperationException error) {
                error.printStackTrace();
                CallRecorder.recordCall("exceptions", String.valueOf(error.getCause()));
            }
            output.println(GSON.toJson(CallRecorder.drainCalls()));
        }
        System.exit(0);
    }

    static String getString(JsonObject call, String name) { return call.get(name).getAsString(); }

    /** Finds and loads the modules in the steps of Autopsy's JythonModuleLoader. */
    public Object loadModules(JsonObject call) throws IOException {
        PythonInterpreter jython = new PythonInterpreter();
        for (File directory : new File(getString(call, "modules")).listFiles(File::isDirectory)) {
            for (File script : directory.listFiles((parent, name) -> name.endsWith(".py"))) {
                for (String line : Files.readAllLines(script.toPath())) {
                    boolean isIngestModule = line.contains("IngestModuleFactory");
                    if (!line.startsWith("class ") || !(isIngestModule || line.contains("GeneralReportModule"))) continue;
                    jython.exec(String.format(
                        "import sys; sys.path.append('%1$s'); import %2$s; reload(%2$s); instance = %2$s.%3$s(); sys.path.remove('%1$s')",
                        Matcher.quoteReplacement(directory.getPath()), script.getName().replace(".py", ""), line.substring(6, line.indexOf('('))));
                    if (isIngestModule) {
                        factory = jython.get("instance", IngestModuleFactoryAdapter.class);
                    } else {
                        GeneralReportModuleAdapter module = jython.get("instance", GeneralReportModuleAdapter.class);
                        reportModules.put(module.getName(), module);
                    }
                }
            }
        }
        return List.of(factory.getModuleDisplayName(), factory.getModuleVersionNumber(), reportModules.keySet(),
            factory.isFileIngestModuleFactory() && factory.hasIngestJobSettingsPanel() && reportModules.get("Roomtrace").supportsDataSourceSelection());
    }

    public void createCase(JsonObject call) throws TskCoreException {
        Case.closeCurrentCase();
        database = SleuthkitCase.newCase(getString(call, "database"));
        database.registerForEvents(this);
        new Case(database);
        jobSettings = factory.getDefaultIngestJobSettings();
    }

    public void closeCase(JsonObject call) { Case.closeCurrentCase(); }

    @Subscribe
    public void onArtifactsPosted(Blackboard.ArtifactsPostedEvent event) {
        event.getArtifacts().forEach(artifact -> CallRecorder.recordCall("posted", event.getIngestJobId().orElse(null)));
    }

    public long addImage(JsonObject call) throws Exception {
        String deviceId = UUID.randomUUID().toString();
        Image image = SleuthkitJNI.addImageToDatabase(database, new String[] {getString(call, "path")}, 0, "UTC", null, null, null, deviceId);
        database.makeAddImageProcess("UTC", true, false, "").run(deviceId, image, 0, new DefaultAddDataSourceCallbacks());
        return image.getId();
    }

    /** Adds an image that has no file system, as Autopsy's Unallocated Space Image File data source does. */
    public long addUnallocatedImage(JsonObject call) throws TskCoreException {
        return database.addImageInfo(0, List.of(GSON.fromJson(call.get("paths"), String[].class)), "UTC").getId();
    }

    public long addLocalFiles(JsonObject call) throws TskCoreException {
        SleuthkitCase.CaseDbTransaction transaction = database.beginTransaction();
        LocalFilesDataSource source = database.addLocalFilesDataSource(UUID.randomUUID().toString(), getString(call, "name"), "UTC", transaction);
        for (JsonElement path : call.getAsJsonArray("paths")) {
            File file = new File(path.getAsString());
            database.addLocalFile(file.getName(), file.getPath(), file.length(), 0, 0, 0, 0, true, TskData.EncodingType.NONE, source, transaction);
        }
        transaction.commit();
        return source.getId();
    }

    AbstractFile findFile(String name) throws TskCoreException {
        return database.findAllFilesWhere("name = '" + name + "'").get(0);
    }

    public void setKnown(JsonObject call) throws TskCoreException {
        database.setKnown(findFile(getString(call, "name")), TskData.FileKnown.valueOf(getString(call, "known")));
    }

    /** Copies `content` to `path`, relative to the case, and adds it under `parent`, as Autopsy's extractors do. */
    public void addDerivedFile(JsonObject call) throws TskCoreException, IOException {
        File content = new File(getString(call, "content")), copy = new File(database.getDbDirPath(), getString(call, "path"));
        TskData.EncodingType encoding = TskData.EncodingType.valueOf(getString(call, "encoding"));
        copy.getParentFile().mkdirs();
        try (java.io.OutputStream file = Files.newOutputStream(copy.toPath());
             java.io.OutputStream stream = encoding == TskData.EncodingType.NONE ? file : new EncodedFileOutputStream(file, encoding)) {
            Files.copy(content.toPath(), stream);
        }
        database.addDerivedFile(copy.getName(), getString(call, "path"), content.length(), 0, 0, 0, 0, true, findFile(getString(call, "parent")), "", "", "", "", encoding);
    }

    /** `ranges` lists the byte offset and the length of each fragment. */
    public void addCarvedFile(JsonObject call) throws TskCoreException {
        List<TskFileRange> ranges = new ArrayList<>();
        for (long[] range : GSON.fromJson(call.get("ranges"), long[][].class)) ranges.add(new TskFileRange(range[0], range[1], ranges.size()));
        long size = ranges.stream().mapToLong(TskFileRange::getByteLen).sum();
        Content image = database.getContentById(call.get("source").getAsLong());
        database.addCarvedFiles(new CarvingResult(image, List.of(new CarvingResult.CarvedFile(getString(call, "name"), size, ranges))));
    }

    /** Tags a file by hand, with an existing tag name. */
    public void addTag(JsonObject call) throws Exception {
        var tagsManager = Case.getCurrentCaseThrows().getServices().getTagsManager();
        TagName tagName = tagsManager.getDisplayNamesToTagNamesMap().get(getString(call, "tag"));
        tagsManager.addContentTag(findFile(getString(call, "name")), tagName, getString(call, "comment"));
    }

    /** Types the call's values into the fields that have those labels, and returns what the fields held before. */
    static Map<String, Object> fillPanel(JPanel panel, JsonObject call) {
        Map<String, Object> initialValues = new HashMap<>();
        for (java.awt.Component component : panel.getComponents()) {
            if (component instanceof JTextArea note) initialValues.put("note", note.getText());
            if (!(component instanceof JLabel label)) continue;
            JsonElement value = call.get(label.getText());
            if (label.getLabelFor() instanceof JTextField field) {
                initialValues.put(label.getText(), field.getText());
                if (value != null) field.setText(value.getAsString());
            } else if (label.getLabelFor() instanceof JComboBox<?> comboBox) {
                initialValues.put(label.getText(), comboBox.getSelectedItem());
                if (value != null) comboBox.setSelectedItem(value.getAsString());
            } else if (label.getLabelFor() instanceof JSpinner spinner) {
                initialValues.put(label.getText(), spinner.getValue());
                if (value != null) spinner.setValue(value.getAsInt());
            }
        }
        return initialValues;
    }

    /** Fills in the job settings panel, and stores its settings serialised, as Autopsy does. */
    public Object editJobSettings(JsonObject call) {
        IngestModuleIngestJobSettingsPanel panel = factory.getIngestJobSettingsPanel(jobSettings);
        Map<String, Object> initialValues = fillPanel(panel, call);
        jobSettings = SerializationUtils.clone(panel.getSettings());
        return initialValues;
    }

    /** Runs one job for each data source concurrently. They are cancelled once the file `cancelMarker` exists. */
    public void runIngest(JsonObject call) throws Exception {
        List<Callable<Object>> jobs = new ArrayList<>();
        for (JsonElement source : call.getAsJsonArray("sources")) {
            long jobId = ++jobCount;
            jobs.add(() -> runJob(jobId, source.getAsLong(), call));
        }
        runConcurrently(jobs);
    }

    /** Passes the files that match the SQL `fileFilter`. With `failStartUp`, another module's start-up fails. */
    Object runJob(long jobId, long source, JsonObject call) throws Exception {
        String condition = "data_source_obj_id = " + source + " AND " + getString(call, "fileFilter");
        Queue<AbstractFile> files = new ConcurrentLinkedQueue<>(database.findAllFilesWhere(condition));
        IngestJobContext context = new IngestJobContext(jobId, database.getContentById(source), new File(getString(call, "cancelMarker"))::exists);
        List<FileIngestModule> modules = new ArrayList<>();
        List<Callable<Object>> pipelines = new ArrayList<>();
        for (int threadIndex = 0; threadIndex < call.get("threadCount").getAsInt(); threadIndex++) {
            FileIngestModule module = factory.createFileIngestModule(jobSettings);
            module.startUp(context);
            modules.add(module);
            pipelines.add(() -> {
                for (AbstractFile file; !context.fileIngestIsCancelled() && (file = files.poll()) != null; file.close()) {
                    if (module.process(file) != IngestModule.ProcessResult.OK) CallRecorder.recordCall("exceptions", file.getName());
                }
                return null;
            });
        }
        // After a start-up failure, Autopsy shuts the pipelines down first, and only then cancels the job.
        if (!call.get("failStartUp").getAsBoolean()) runConcurrently(pipelines);
        modules.forEach(IngestModule::shutDown);
        return null;
    }

    static void runConcurrently(List<Callable<Object>> tasks) throws Exception {
        ExecutorService pool = Executors.newCachedThreadPool();
        for (Future<Object> future : pool.invokeAll(tasks)) future.get();
        pool.shutdown();
    }

    /** Runs the report wizard for `module`, on newly loaded modules. Returns what its configuration panel held. */
    public Object generateReport(JsonObject call) throws IOException {
        loadModules(call);
        GeneralReportModuleAdapter module = reportModules.get(getString(call, "module"));
        JPanel panel = module.getConfigurationPanel();
        Object initialValues = panel == null ? null : fillPanel(panel, call);
        module.generateReport(GSON.fromJson(call, GeneralReportSettings.class), new ReportProgressPanel());
        return initialValues;
    }
}
