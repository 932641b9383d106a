package org.sleuthkit.autopsy.casemodule.services;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.sleuthkit.datamodel.*;

public class TagsManager {
    private final SleuthkitCase database;

    TagsManager(SleuthkitCase database) { this.database = database; }

    public Map<String, TagName> getDisplayNamesToTagNamesMap() throws TskCoreException {
        Map<String, TagName> tagNames = new HashMap<>();
        for (TagName tagName : database.getAllTagNames()) tagNames.put(tagName.getDisplayName(), tagName);
        return tagNames;
    }

    public TagName addTagName(String displayName, String description, TagName.HTML_COLOR color) throws TskCoreException {
        if (getDisplayNamesToTagNamesMap().containsKey(displayName)) throw new TskCoreException("The tag name exists");
        return database.getTaggingManager().addOrUpdateTagName(displayName, description, color, TskData.FileKnown.UNKNOWN);
    }

    public ContentTag addContentTag(Content content, TagName tagName, String comment) throws TskCoreException {
        return database.getTaggingManager().addContentTag(content, tagName, comment, -1, -1).getAddedTag();
    }

    public void deleteContentTag(ContentTag tag) throws TskCoreException { database.deleteContentTag(tag); }

    public List<ContentTag> getContentTagsByTagName(TagName tagName, long dsObjId) throws TskCoreException {
        return database.getContentTagsByTagName(tagName, dsObjId);
    }
}
