cases:
  case does not matter:
    given:
      - sentences: {sentence: Wind and wind}
    expect:
      out:
        - {word: wind, count: 1}
        - {word: and, count: 1}
        - {word: wind, count: 2}
