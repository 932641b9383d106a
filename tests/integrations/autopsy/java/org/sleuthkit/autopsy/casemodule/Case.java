package org.sleuthkit.autopsy.casemodule;

import org.sleuthkit.autopsy.casemodule.services.Services;
import org.sleuthkit.datamodel.SleuthkitCase;
import org.sleuthkit.datamodel.TskCoreException;

public class Case {
    private static volatile Case current;
    private final SleuthkitCase database;

    public Case(SleuthkitCase database) {
        this.database = database;
        current = this;
    }

    public static Case getCurrentCaseThrows() throws Exception {
        Case open = current;
        if (open == null) throw new Exception("No case is open");
        return open;
    }

    public static void closeCurrentCase() {
        Case open = current;
        current = null;
        if (open != null) open.database.close();
    }

    public SleuthkitCase getSleuthkitCase() { return database; }

    public Services getServices() { return new Services(database); }

    public String getCaseDirectory() { return database.getDbDirPath(); }

    public String getModuleDirectory() { return database.getDbDirPath() + "/ModuleOutput"; }

    public String getNumber() { return "2027-014"; }

    public String getExaminer() { return "Examiner 1"; }

    public void addReport(String localPath, String srcModuleName, String reportName) throws TskCoreException {
        database.addReport(localPath, srcModuleName, reportName);
    }
}
