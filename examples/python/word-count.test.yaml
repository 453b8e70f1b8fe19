topology: word-count.yaml
cases:
  case does not matter:
    params: {input: unused}
    given:
      - lines: "Wind and wind"
    expect:
      out:
        - {word: wind, count: 1}
        - {word: and, count: 1}
        - {word: wind, count: 2}
