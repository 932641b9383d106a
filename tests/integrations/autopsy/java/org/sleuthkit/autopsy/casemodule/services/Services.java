package org.sleuthkit.autopsy.casemodule.services;

import org.sleuthkit.datamodel.SleuthkitCase;

public class Services {
    private final SleuthkitCase database;

    public Services(SleuthkitCase database) { this.database = database; }

    public TagsManager getTagsManager() { return new TagsManager(database); }
}
