"""The job settings panel. It saves only values that differ from the settings file, so that a reinstall takes effect."""

from __future__ import unicode_literals

from java.awt import GridBagConstraints, GridBagLayout, Insets
from javax.swing import JButton, JComboBox, JFileChooser, JLabel, JSpinner, JTextArea, JTextField, SpinnerNumberModel
from org.sleuthkit.autopsy.ingest import GenericIngestModuleJobSettings, IngestModuleIngestJobSettingsPanel
from roomtrace_client import DEFAULT_SETTINGS, WorkerError, parse_integer_setting
from roomtrace_common import load_settings

DEFAULT_METHOD_LABEL = "(the index's own)"
HINT = "An index is a directory made by roomtrace index build. Without one, rooms are found and grouped but not ranked."


class SettingsPanel(IngestModuleIngestJobSettingsPanel):
    def __init__(self, job_settings):
        try:
            self._file_settings, settings, note = load_settings(), load_settings(job_settings), HINT
            candidate_count = parse_integer_setting(settings, "candidates")
        except WorkerError as error:
            self._file_settings, settings, note = DEFAULT_SETTINGS, DEFAULT_SETTINGS, error.text
            candidate_count = parse_integer_setting(DEFAULT_SETTINGS, "candidates")
        self.index_field = JTextField(settings["index"], 10)
        # Editable, because plugins add methods.
        self.method_field = JComboBox([DEFAULT_METHOD_LABEL, "scene", "colour", "paper"], editable=True)
        self.method_field.setSelectedItem(settings["method"] or DEFAULT_METHOD_LABEL)
        self.candidates_field = JSpinner(SpinnerNumberModel(candidate_count, 1, max(candidate_count, 100), 1))

        self.setLayout(GridBagLayout())
        fields = [("Index", self.index_field), ("Method", self.method_field), ("Candidates", self.candidates_field)]
        for row, (label, field) in enumerate(fields):
            add_component(self, JLabel(label, labelFor=field), 0, row)
            add_component(self, field, 1, row, weightx=1, gridwidth=1 if field is self.index_field else 2)
        add_component(self, JButton("Browse...", actionPerformed=self._choose_index), 2, 0)
        add_note(self, note, len(fields))

    def getSettings(self):
        method = self.method_field.getSelectedItem().strip()
        values = {
            "index": self.index_field.getText().strip().strip('"'),
            "method": "" if method == DEFAULT_METHOD_LABEL else method,
            "candidates": "%d" % self.candidates_field.getValue(),
        }
        job_settings = GenericIngestModuleJobSettings()
        for name, value in values.items():
            if value != self._file_settings[name]:
                job_settings.setSetting(name, value)
        return job_settings

    def _choose_index(self, event):
        chooser = JFileChooser(self.index_field.getText(), fileSelectionMode=JFileChooser.DIRECTORIES_ONLY)
        if chooser.showOpenDialog(self) == JFileChooser.APPROVE_OPTION:
            self.index_field.setText(chooser.getSelectedFile().getPath())


def add_component(panel, component, column, row, fill=GridBagConstraints.HORIZONTAL, **constraints):
    """Add `component` to a cell of `panel`, which has a GridBagLayout."""
    insets = Insets(4, 4, 4, 4)
    panel.add(component, GridBagConstraints(gridx=column, gridy=row, fill=fill, insets=insets, **constraints))


def add_note(panel, text, row):
    """Add wrapped, read-only `text` that fills `panel` from `row` down."""
    note = JTextArea(text, 4, 0, lineWrap=True, wrapStyleWord=True, editable=False, opaque=False)
    add_component(panel, note, 0, row, gridwidth=3, weighty=1, fill=GridBagConstraints.BOTH)
