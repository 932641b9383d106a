"""From a file's bytes to a method's descriptions: the steps that evidence and gallery photographs share."""
