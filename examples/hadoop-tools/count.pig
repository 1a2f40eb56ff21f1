lines = LOAD '$input' USING TextLoader() AS (line: chararray);
words = FOREACH lines GENERATE FLATTEN(TOKENIZE(line)) AS word;
counts = FOREACH (GROUP words BY word) GENERATE group, COUNT(words);
STORE counts INTO '$output';
