package org.sleuthkit.autopsy.ingest;

public class IngestMessage {
    public enum MessageType { DATA, INFO, WARNING, ERROR }

    private MessageType type;
    private String source, subject, details;

    public static IngestMessage createMessage(MessageType type, String source, String subject, String detailsHtml) {
        IngestMessage message = new IngestMessage();
        message.type = type;
        message.source = source;
        message.subject = subject;
        message.details = detailsHtml;
        return message;
    }
}
