class PlanMeter extends HTMLElement {
  connectedCallback() {
    const used = Number(this.getAttribute("used"));
    this.attachShadow({ mode: "open" }).innerHTML = `
      <style>
        :host { display: block; }
        .bar { height: 8px; margin: 8px 0; background: linear-gradient(90deg, #3b5bdb ${used * 10}%, #dee2e6 0); }
        button { font: inherit; }
      </style>
      <span>${used} of 10 seats</span><div class="bar"></div><button><slot></slot></button>`;
  }
}

customElements.define("plan-meter", PlanMeter);
