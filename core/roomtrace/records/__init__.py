"""The frozen records that flow through the pipeline. The JSON Schemas are generated from them."""
